// Work that recurs, on the process's one timer thread, which starts with the first of it.
#pragma once

#include <functional>

#include "core/job.h"

namespace linalgd {

// Calls a function at a fixed period until it is destroyed. The function shares its thread with all
// the others, so it must be quick.
class PeriodicTask {
 public:
  PeriodicTask(Clock::duration period, std::function<void()> run);
  PeriodicTask(const PeriodicTask&) = delete;
  // Waits for a call that is under way, so the function must not destroy its own task.
  ~PeriodicTask();

 private:
  friend class Timer;

  const Clock::duration period_;
  const std::function<void()> run_;
  Clock::time_point due_;
};

}  // namespace linalgd
