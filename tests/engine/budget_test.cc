// Who gets room when there is too little.
#include "server/engine/budget.h"

#include <deque>

#include "gtest/gtest.h"

namespace linalgd::test {
namespace {

using namespace std::chrono_literals;

// Six callers replace their leases every millisecond, and one retries a large lease four times a
// second.
Clock::duration WaitOfLarge(Budget& steady, Budget& large, int64_t steady_amount,
                            int64_t large_amount) {
  std::deque<std::optional<Lease>> held;
  for (auto time = 1ms; time < 10s; ++time) {
    if (held.size() == 6) held.pop_front();
    held.push_back(steady.TryLeaseInTurn(steady_amount, Clock::time_point(time)));
    if (time % 250ms == 0ms && large.TryLeaseInTurn(large_amount, Clock::time_point(time)))
      return time;
  }
  return Clock::duration::max();
}

TEST(Budget, ALargeLeaseGetsInBesideSteadyOnes) {
  for (const int64_t steady : {3, 8, 12, 30}) {
    for (const bool same_share : {false, true}) {
      const auto whole = std::make_shared<Budget>(64);
      const auto share = std::make_shared<Budget>(whole, 0.5);
      EXPECT_LE(WaitOfLarge(same_share ? *share : *whole, *share, steady, 50), 1500ms) << steady;
      EXPECT_EQ(whole->used(), 0);
    }
  }
}

TEST(Budget, RoomIsHeldOnlyForOneWhoKeepsAsking) {
  const auto budget = std::make_shared<Budget>(64);
  const Clock::time_point start{1h};
  const auto first = budget->TryLeaseInTurn(20, start);
  EXPECT_FALSE(budget->TryLeaseInTurn(50, start));
  EXPECT_TRUE(budget->TryLeaseInTurn(2, start));
  EXPECT_FALSE(budget->TryLeaseInTurn(50, start));
  EXPECT_FALSE(budget->TryLeaseInTurn(2, start));
  EXPECT_TRUE(budget->TryLeaseInTurn(2, start + Budget::kHoldTime));
}

}  // namespace
}  // namespace linalgd::test
