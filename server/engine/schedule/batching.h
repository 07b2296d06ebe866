// The scheduling policy's rules for which jobs may share a batch, and how many.
#pragma once

#include "server/engine/plan/plan.h"
#include "server/engine/plan/plan_time.h"

namespace linalgd {

// Everything under 32 microseconds is in class 0, and each later one spans a factor of 8. Only jobs
// of one class share a batch, so a small job never waits for a large one's part.
inline int SizeClassOf(const Plan& plan) {
  int size_class = 0;
  for (Seconds bound{32e-6}; plan.estimate() >= bound; bound *= 8) ++size_class;
  return size_class;
}

// Jobs up to this class, which ends at 16 ms, are short.
inline constexpr int kLastShortClass = 3;

// The most of its jobs' own time that a batch takes on. Beyond it, what they save by sharing is
// little, and they only make each other wait.
inline Seconds BatchAllowance(const Plan& first) {
  return std::chrono::milliseconds(4) + 10 * first.shared_time;
}

inline bool SharesLargeInput(const Plan& plan) { return plan.shared_time >= TrafficTime(4 << 20); }

}  // namespace linalgd
