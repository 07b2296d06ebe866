// Remembers which batches have lately had the devices, to tell a slow job what it waited behind.
// Not thread-safe.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "server/engine/observer.h"
#include "server/engine/schedule/lane.h"

namespace linalgd {

class History {
 public:
  // The pass has run from its `since` until `end`.
  void Add(const Pass& pass, Clock::time_point end);

  // The few others that ran longest between two times, on the CPU or on the accelerators. The
  // `running` ones have not been added yet.
  std::vector<Occupant> Longest(const Task& waiter, bool on_cpu, Clock::time_point from,
                                Clock::time_point to, std::span<const Pass* const> running) const;

 private:
  struct Stretch {
    Occupant who;
    bool on_cpu;
    Clock::time_point start;
    Clock::time_point end;
  };

  static Stretch StretchOf(const Pass& pass, Clock::time_point end);

  std::deque<Stretch> stretches_;
};

}  // namespace linalgd
