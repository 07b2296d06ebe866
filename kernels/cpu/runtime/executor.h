// Runs a kernel's tasks for some jobs: on the free cores, on the launch's SIMD target, and only
// while one of those jobs is wanted. Thread-safe, and valid until its kernel returns.
//
// A kernel that has been stopped just returns, with its outputs unfinished, and the stream gives
// the jobs their error. So what a skipped task would have written must be safe to go on with.
#pragma once

#include <atomic>
#include <span>
#include <thread>

#include "absl/functional/function_ref.h"
#include "kernels/cpu/runtime/thread_pool.h"
#include "kernels/device.h"

namespace linalgd::cpu {

// About 20 microseconds of work, enough to be worth another thread.
inline constexpr int64_t kTaskBytes = 512 << 10;
// Multiply-adds in the smallest task worth handing to another thread.
inline constexpr int64_t kMinTaskWork = 1 << 19;

// What the executors of one launch share.
struct LaunchState {
  bool IsWanted(const LaunchItem& item) const;
  // On the stream's own thread, pauses if the turn says so.
  void GiveWay();

  ThreadPool& pool;
  int64_t target;  // Its bit.
  Turn* turn = nullptr;
  Workspace* workspace = nullptr;
  const std::thread::id owner = std::this_thread::get_id();
  std::atomic<bool> paused{false};
  Clock::duration paused_time{};
  // From this time on, a job whose timeout has passed is not wanted.
  Clock::time_point timeouts_from = Clock::time_point::max();
  std::atomic<bool> stopped{false};  // Some work was left undone.
};

class Executor {
 public:
  // For work that serves no one job. It never stops.
  explicit Executor(LaunchState& state) : state_(state) {}
  // For work that serves just these jobs, of which there is at least one.
  Executor For(std::span<LaunchItem* const> items) const { return {state_, items}; }

  int threads() const { return state_.pool.threads(); }
  // The caller and the cores that are free at this moment. Only speed may depend on it.
  int available() const { return state_.pool.available(); }

  // A task that may take over a few hundredths of a second, subnormals included, must ask this. It
  // is also where the launch gives way to other jobs, so hold no lock and no BlasTurn.
  bool ShouldStop() const;

  // Null unless copies of this input are kept. Only the kernel's own thread may use it.
  Workspace* WorkspaceFor(const View& input) const {
    Workspace* const workspace = state_.workspace;
    return workspace != nullptr && workspace->KeepsCopiesOf(input) ? workspace : nullptr;
  }

  // Runs task(0) to task(count - 1), in any order, and returns when all have finished. Tasks may
  // call it again.
  void ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) const;
  // Calls `task(first, count)` on ranges that cover `total` things of `bytes` each.
  void ForEachRange(int64_t total, int64_t bytes,
                    absl::FunctionRef<void(int64_t, int64_t)> task) const;
  // The same in order on this thread, until a task fails.
  absl::Status CheckEachRange(int64_t total, int64_t bytes,
                              absl::FunctionRef<absl::Status(int64_t, int64_t)> task) const;

 private:
  Executor(LaunchState& state, std::span<LaunchItem* const> items) : state_(state), items_(items) {}

  LaunchState& state_;
  std::span<LaunchItem* const> items_;
};

}  // namespace linalgd::cpu
