// The C++ SDK's appends, durable tensors, preloaded names and affinity, against real servers.

#include <cmath>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "formats/npy.h"
#include "gtest/gtest.h"
#include "linalgd/client.h"
#include "tests/support/server_process.h"
#include "tests/support/tensors.h"

namespace linalgd::test {
namespace {

using Floats = std::vector<float>;

class GrowthTest : public testing::Test {
 protected:
  ~GrowthTest() override { std::filesystem::remove_all(folder_); }

  static std::string NewFolder() {
    std::string path = testing::TempDir() + "linalgd-XXXXXX";
    EXPECT_NE(mkdtemp(path.data()), nullptr);
    return path;
  }

  static void Restart(ServerProcess& server) {
    server.Stop(SIGKILL);
    server.Start();
  }

  const std::string folder_ = NewFolder();
};

TEST_F(GrowthTest, EveryVersionOfAGrowingTensorOutlivesARestartWithItsId) {
  ServerProcess server;
  Client client(server.address());
  Floats all = {-1};
  std::vector<Handle> versions = {client.Put(all)};
  Handle factor = client.Put(Floats{});
  for (int n = 1; n <= 40; ++n) {
    all.push_back(static_cast<float>(n));
    versions.push_back(client.Append(versions.back(), Floats{all.back()}));
    // The matrix min(i, j), from 1, has a factor of ones.
    JobBuilder job;
    factor = job.Keep(job.CholeskyAppend(factor, Floats(all.begin() + 1, all.end()), Uplo::kUpper));
    client.Run(job);
  }
  const Handle branch = client.Append(versions[2], Floats{9, 9});
  const std::array ids = {versions.back().id(), factor.id()};
  Restart(server);
  EXPECT_EQ(client.Get(versions.back()).ToVector<float>(), all);
  EXPECT_EQ(client.Get(versions[3]).ToVector<float>(), (Floats{-1, 1, 2, 3}));
  EXPECT_EQ(client.Get(branch).ToVector<float>(), (Floats{-1, 1, 2, 9, 9}));
  EXPECT_EQ(client.Get(factor).ToVector<float>(), Floats(40 * 41 / 2, 1));
  EXPECT_EQ((std::array{versions.back().id(), factor.id()}), ids);
  EXPECT_EQ(client.List().size(), 6) << "two bases, and the four versions asked for";
}

TEST_F(GrowthTest, ADurableTensorIsItsIdAlone) {
  ServerProcess server({"--data-dir", folder_});
  Client client(server.address());
  const Handle base = client.Put(Floats{1, 2}, {.durable = true});
  const Handle child = client.Append(base, Floats{3}, {.durable = true});
  const Handle passing = client.Append(child, Floats{4});
  client.Delete(base, {.durable = true});
  Restart(server);
  ASSERT_EQ(client.List({.durable = true}).size(), 1);
  EXPECT_EQ(client.Get(Handle::FromId(child.id())).ToVector<float>(), (Floats{1, 2, 3}));
  EXPECT_EQ(client.Get(passing).ToVector<float>(), (Floats{1, 2, 3, 4}));
  EXPECT_THROW(client.Get(base), Error);
}

TEST_F(GrowthTest, ANameFollowsItsFileAndARecipeKeepsTheVersionThatItUsed) {
  const auto save = [&](const Tensor& tensor) {
    std::ofstream file(folder_ + "/next");
    formats::WriteNpy(tensor, file);
    file.close();
    std::filesystem::rename(folder_ + "/next", folder_ + "/x.npy");
  };
  save(Make(DType::kFloat32, {1}, {1}));
  ServerProcess server({"--preload", folder_, "--preload-watch"});
  Client client(server.address());
  const Handle x = Handle::Preloaded("x");
  const auto doubled = [&] {
    JobBuilder job;
    Handle handle = job.Keep(job.Add(x, x));
    client.Run(job);
    client.Delete(handle);
    return handle;
  };
  const Handle before = doubled();
  save(Make(DType::kFloat64, {2}, {5, 6}));
  for (int i = 0; i < 1000 && client.Get(x).spec.elements() == 1; ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_EQ(x.spec(), (TensorSpec{DType::kFloat64, {2}}));
  EXPECT_EQ(client.Get(doubled()).ToVector<double>(), (std::vector<double>{10, 12}));
  EXPECT_EQ(client.Get(before).ToVector<float>(), Floats{2});
}

TEST_F(GrowthTest, WithAffinityEachTensorLivesOnOneReplicaUntilThatIsDown) {
  std::deque<ServerProcess> servers(2);
  Client client(servers[0].address() + "," + servers[1].address(), {.affinity = true});
  constexpr int kTensors = 24;
  std::vector<Handle> handles;
  handles.reserve(kTensors);
  for (int i = 0; i < kTensors; ++i)
    handles.push_back(client.Append(client.Put(Floats{static_cast<float>(i)}), Floats{7}));
  const auto read_all = [&] {
    for (int i = 0; i < 3 * kTensors; ++i)
      EXPECT_EQ(client.Get(handles[i / 3]).ToVector<float>(), (Floats{std::floor(i / 3.0F), 7}));
  };
  read_all();
  const auto held_by = [&](int i) { return std::ssize(Client(servers[i].address()).List()); };
  EXPECT_EQ(held_by(0) + held_by(1), 2 * kTensors);
  EXPECT_GT(std::min(held_by(0), held_by(1)), 0);
  servers[0].Stop(SIGKILL);
  read_all();
  EXPECT_EQ(held_by(1), 2 * kTensors);
}

}  // namespace
}  // namespace linalgd::test
