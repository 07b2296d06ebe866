// Shares a fixed number of cores among the CPU's streams. Thread-safe.
#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

#include "absl/functional/function_ref.h"

namespace linalgd::cpu {

class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int threads() const { return threads_; }
  // The caller and the cores that are free at this moment. Only speed may depend on it.
  int available() const { return std::max(1, threads_ - busy_ + 1); }

  // Runs `work` on this thread, counted against the cores.
  void Occupy(absl::FunctionRef<void()> work);
  // Inside Occupy: gives the core up while `wait` runs, and sets `paused` for that long.
  void Vacate(std::atomic<bool>& paused, absl::FunctionRef<void()> wait);

  // Runs task(0) to task(count - 1), in any order, on this thread and on whatever cores are free,
  // and returns when all have finished. Tasks may call it again. No core joins in while `paused` is
  // set.
  void ParallelFor(int64_t count, const std::atomic<bool>& paused,
                   absl::FunctionRef<void(int64_t)> task);

 private:
  struct Loop {
    absl::FunctionRef<void(int64_t)> task;
    int64_t count;
    const std::atomic<bool>& paused;
    std::atomic<int64_t> next{0};
    std::atomic<int> helpers{0};
  };

  void Release();
  void Help();
  Loop* FindLoopToJoin();

  const int threads_;
  std::mutex mutex_;
  std::condition_variable helper_wanted_;
  std::condition_variable helper_left_;

  std::vector<Loop*> loops_;

  bool stopping_ = false;
  std::atomic<int> busy_{0};  // Callers and helpers.
  std::atomic<uint64_t> loops_opened_{0};
  std::vector<std::jthread> helpers_;
};

}  // namespace linalgd::cpu
