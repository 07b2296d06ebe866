// The scheduling policy's promises, for seeded random clients on a simulated device.
#include <random>

#include "tests/engine/policy_rig.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration kTick = 1ms;
constexpr int kSeeds = 12;

// It keeps `depth` jobs in flight, and sends the next `think` after one is answered.
struct Client {
  PolicyJob job;
  Clock::duration length;  // What each job really takes, whatever its estimate says.
  Clock::duration tile = Clock::duration::max();  // How often it can pause.
  int depth = 8;
  Clock::duration think{};
  Clock::duration starts_after{};

  std::vector<Clock::time_point> to_send;
  Clock::duration served{};
  Clock::duration longest_unserved{};
  Clock::duration worst_latency{};
  Clock::duration unserved{};
  int in_flight = 0;
};

class Simulation {
 public:
  Simulation(DeviceStreams streams, std::vector<Client> all)
      : rig(streams, 1), clients(std::move(all)), streams_(streams) {
    for (Client& client : clients)
      client.to_send.assign(client.depth, rig.now + client.starts_after);
  }

  void RunFor(Clock::duration time) {
    for (const Clock::time_point end = rig.now + time; rig.now < end;) {
      for (Client& client : clients) Send(client);
      while (Pass* const pass = rig.Next()) running_.push_back(pass);
      ASSERT_LE(running_.size(), streams_.streams + 2);
      ASSERT_TRUE(std::ssize(running_) >= streams_.streams || rig.policy.empty())
          << "an idle stream";
      rig.now += kTick;
      for (Client& client : clients) {
        client.unserved = client.in_flight > 0 ? client.unserved + kTick : 0ms;
        client.longest_unserved = std::max(client.longest_unserved, client.unserved);
      }
      std::erase_if(running_, [this](Pass* pass) { return !Step(*pass); });
    }
  }

  double ServedTo(const std::string& tenant) const {
    Seconds sum{};
    for (const Client& client : clients) sum += client.job.tenant == tenant ? client.served : 0ms;
    return sum.count();
  }

  PolicyRig rig;
  std::vector<Client> clients;

 private:
  struct Progress {
    Client* client;
    Clock::time_point sent;
    Clock::duration done{};
  };

  void Send(Client& client) {
    std::erase_if(client.to_send, [&](Clock::time_point due) {
      if (due > rig.now) return false;
      progress_[rig.Add(client.job)] = {&client, rig.now};
      ++client.in_flight;
      return true;
    });
  }

  // False if it has ended or paused.
  bool Step(Pass& pass) {
    const JobHandle job = pass.tasks.front();
    auto& [client, sent, done] = progress_.at(job);
    done += kTick;
    client->served += kTick;
    client->unserved = {};
    if (done < client->length)
      return done % client->tile != 0ms || !rig.policy.Offer(pass, rig.now);
    client->worst_latency = std::max(client->worst_latency, rig.now - sent);
    client->to_send.push_back(rig.now + client->think);
    --client->in_flight;
    rig.policy.End(pass, rig.now);
    progress_.erase(job);
    return false;
  }

  const DeviceStreams streams_;
  std::vector<Pass*> running_;
  std::map<JobHandle, Progress> progress_;
};

class FairnessTest : public testing::TestWithParam<int> {
 protected:
  int Between(int least, int most) { return std::uniform_int_distribution(least, most)(random_); }
  DeviceStreams AnyStreams() { return {Between(1, 3), Between(0, 1) == 0 ? 3 : 18}; }

  // Its estimates are up to eight times too low or too high.
  Client AnyClient(const std::string& tenant) {
    const Clock::duration length = kTick * (1 << Between(0, 8));
    return {.job = {.key = absl::StrCat(Between(0, 2)),
                    .own_time = length * std::exp2(Between(-3, 3)),
                    .tenant = tenant,
                    .priority = static_cast<Priority>(Between(0, 2))},
            .length = length,
            .tile = Between(0, 3) == 0 ? Clock::duration::max() : kTick * Between(1, 50)};
  }

 private:
  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};
INSTANTIATE_TEST_SUITE_P(, FairnessTest, testing::Range(0, kSeeds));

TEST_P(FairnessTest, BusyTenantsGetTimeByWeightWhateverTheySend) {
  std::map<std::string, int> weights;
  std::vector<Client> clients;
  for (int tenant = Between(2, 4); tenant > 0; --tenant) {
    weights[absl::StrCat(tenant)] = Between(1, 3);
    for (int i = Between(1, 3); i > 0; --i) clients.push_back(AnyClient(absl::StrCat(tenant)));
  }
  Simulation simulation(AnyStreams(), clients);
  for (const auto& [name, weight] : weights) simulation.rig.tenants.Named(name).weight = weight;
  simulation.RunFor(40s);
  const double unit = simulation.ServedTo("1") / weights["1"];
  for (const auto& [name, weight] : weights) {
    EXPECT_NEAR(simulation.ServedTo(name) / weight / unit, 1, 0.1) << name;
    EXPECT_NEAR(Seconds(simulation.rig.tenants.Named(name).device_time()).count(),
                simulation.ServedTo(name), 0.01);
  }
}

TEST_P(FairnessTest, AnIdleShareIsLentAndNotOwed) {
  std::vector clients = {AnyClient("early"), AnyClient("late")};
  clients[1].starts_after = 20s;
  const DeviceStreams streams = AnyStreams();
  Simulation simulation(streams, clients);
  simulation.RunFor(20s);
  const double alone = simulation.ServedTo("early");
  EXPECT_NEAR(alone, 20.0 * streams.streams, 0.3);
  simulation.RunFor(10s);
  EXPECT_NEAR((simulation.ServedTo("early") - alone) / simulation.ServedTo("late"), 1, 0.2);
}

// The lowest of three priorities has a 421st of its tenant's time, and may get 100 ms of it at
// once.
TEST_P(FairnessTest, NobodyStarves) {
  std::vector<Client> clients;
  for (const Priority priority : {Priority::kHigh, Priority::kNormal, Priority::kLow}) {
    Client& client = clients.emplace_back(AnyClient("a"));
    client.job.priority = priority;
    client.tile = kTick * Between(1, 10);
  }
  clients.push_back(AnyClient("b"));
  Simulation simulation({2, 18}, clients);
  simulation.RunFor(100s);
  EXPECT_LT(simulation.clients[0].longest_unserved, 1s);
  EXPECT_LT(simulation.clients[1].longest_unserved, 2s);
  EXPECT_LT(simulation.clients[2].longest_unserved, 45s);
  EXPECT_LT(simulation.clients[3].longest_unserved, 1s);
  EXPECT_GT(simulation.clients[0].served, 10 * simulation.clients[1].served);
  EXPECT_GT(simulation.clients[1].served, 10 * simulation.clients[2].served);
}

TEST_P(FairnessTest, AShortJobStartsAtOnceBesideAnyLongOnes) {
  std::vector<Client> clients = {
      {.job = {.own_time = kTick, .tenant = "0"}, .length = kTick, .depth = 1, .think = 17ms}};
  for (int i = Between(1, 12); i > 0; --i) {
    Client& client = clients.emplace_back(AnyClient(absl::StrCat(Between(0, 2))));
    client.job.own_time = client.length = kTick * Between(20, 3000);
    client.job.priority = Priority::kNormal;
  }
  Simulation simulation(AnyStreams(), clients);
  simulation.RunFor(20s);
  EXPECT_EQ(simulation.clients[0].worst_latency, kTick);
}

TEST(Fairness, ATenantsSizeClassesGetEqualShares) {
  Simulation simulation({2, 18}, {{.job = {.own_time = 1ms}, .length = 1ms},
                                  {.job = {.own_time = 1s}, .length = 1s, .tile = 25ms}});
  simulation.RunFor(10s);
  EXPECT_NEAR(Seconds(simulation.clients[0].served) / simulation.clients[1].served, 1, 0.05);
}

}  // namespace
}  // namespace linalgd::test
