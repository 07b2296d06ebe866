// Tensors and replicas vanish, and the C++ SDK's caller does not notice. The scenarios that it
// shares with the Python SDK are in tests/support/repair_scenarios.py.

#include <atomic>
#include <deque>
#include <thread>

#include "gtest/gtest.h"
#include "linalgd/client.h"
#include "tests/support/server_process.h"
#include "tests/support/tensors.h"

namespace linalgd::test {
namespace {

using Vector = std::vector<float>;
using std::chrono::milliseconds;

// Keeps x / pivot.
Handle Divide(Client& client, const Operand& x, const Handle& pivot) {
  JobBuilder job;
  Handle quotient = job.Keep(job.SolveTriangular(pivot, x, Uplo::kLower));
  client.Run(job);
  return quotient;
}

class RepairTest : public testing::Test {
 protected:
  void Restart() {
    server_.Stop(SIGKILL);
    server_.Start();
  }

  ServerProcess server_;
  Client client_{server_.address()};
};

TEST_F(RepairTest, AHandleOwnsACopyOfAView) {
  Vector values = {1, 2};
  const Handle handle = client_.Put(values);
  values[0] = 9;
  Restart();
  EXPECT_EQ(client_.Get(handle).ToVector<float>(), (Vector{1, 2}));
}

TEST_F(RepairTest, ALongChainOfHandlesStaysShort) {
  const Handle pivot = client_.Put(Vector{-1});
  // The first handle's bytes show whether the later ones still hold on to it.
  const auto first = std::make_shared<float>(3);
  Handle x = client_.Put(
      Tensor{{DType::kFloat32, {1}}, Bytes({first, reinterpret_cast<std::byte*>(first.get())}, 4)});
  for (int i = 0; i < 301; ++i) x = Divide(client_, x, pivot);
  EXPECT_EQ(first.use_count(), 1);
  Restart();
  EXPECT_EQ(client_.Get(x).ToVector<float>(), Vector{-3});
}

// Callers that solve against an uploaded and a computed handle, and check every answer.
class Load {
 public:
  explicit Load(Client& client)
      : uploaded_(client.Put(Vector{2})), computed_(Divide(client, Vector{8}, uploaded_)) {
    for (int caller = 0; caller < 4; ++caller) {
      callers_.emplace_back([this, &client, caller](const std::stop_token& stop) {
        for (int i = 0; !stop.stop_requested(); ++i, ++answers_) {
          const auto x = static_cast<float>(caller + 4 * (i % 100'000));
          JobBuilder job;
          job.Return(job.SolveTriangular(
              computed_, job.SolveTriangular(uploaded_, Vector{8 * x}, Uplo::kLower),
              Uplo::kLower));
          EXPECT_NO_THROW(EXPECT_EQ(client.Run(job).tensors[0].ToVector<float>(), Vector{x}));
        }
      });
    }
  }

  void AwaitAnswers(int count) const {
    for (const int target = answers_ + count; answers_ < target;)
      std::this_thread::sleep_for(milliseconds(1));
  }

 private:
  const Handle uploaded_;
  const Handle computed_;
  std::atomic<int> answers_ = 0;
  std::vector<std::jthread> callers_;
};

class ReplicasTest : public testing::TestWithParam<int> {};

TEST_P(ReplicasTest, EachMayBeKilledOrRestartedUnderLoad) {
  std::deque<ServerProcess> servers(GetParam());
  std::string addresses;
  for (const ServerProcess& server : servers)
    addresses += (addresses.empty() ? "" : ",") + server.address();
  Client client(addresses);
  const Load load(client);
  for (const int signal : {SIGKILL, SIGTERM}) {
    for (ServerProcess& server : servers) {
      // It is serving this load once the repairs have reached it.
      for (Client direct(server.address()); direct.List().empty();) load.AwaitAnswers(20);
      EXPECT_EQ(server.Stop(signal), signal == SIGTERM ? 0 : SIGKILL);
      load.AwaitAnswers(50);
      server.Start();
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, ReplicasTest, testing::Values(2, 3, 4));

TEST(Streams, RetiringThemCostsNoAnswer) {
  const ServerProcess server({"--stream-max-age", "100ms"});
  Client client(server.address());
  const Load load(client);
  const Vector large(4 << 20, 1);
  for (const auto end = DeadlineAfter(Seconds(1.5)); Clock::now() < end;)
    EXPECT_EQ(At(client.ArgMin(large).indices, 0), 0);
}

}  // namespace
}  // namespace linalgd::test
