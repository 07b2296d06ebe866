#include "core/timer.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

namespace linalgd {

class Timer {
 public:
  // Never destroyed, so that tasks may be of any lifetime.
  static Timer& Get() {
    static Timer& timer = *new Timer;
    return timer;
  }

  void Add(PeriodicTask& task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(&task);
    changed_.notify_all();
  }

  void Remove(PeriodicTask& task) {
    std::unique_lock lock(mutex_);
    std::erase(tasks_, &task);
    changed_.wait(lock, [&] { return running_ != &task; });
  }

 private:
  Timer() {
    std::thread([this] { Run(); }).detach();
  }

  void Run() {
    std::unique_lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [&] { return !tasks_.empty(); });
      PeriodicTask& next = **std::ranges::min_element(tasks_, {}, &PeriodicTask::due_);
      const Clock::time_point now = Clock::now();
      if (const Clock::time_point due = next.due_; now < due) {
        changed_.wait_until(lock, due);
        continue;
      }
      next.due_ = now + next.period_;
      running_ = &next;
      lock.unlock();
      next.run_();
      lock.lock();
      running_ = nullptr;
      changed_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<PeriodicTask*> tasks_;
  const PeriodicTask* running_ = nullptr;
};

PeriodicTask::PeriodicTask(Clock::duration period, std::function<void()> run)
    : period_(period), run_(std::move(run)), due_(Clock::now() + period) {
  Timer::Get().Add(*this);
}

PeriodicTask::~PeriodicTask() { Timer::Get().Remove(*this); }

}  // namespace linalgd
