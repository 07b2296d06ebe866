#include "kernels/cpu/runtime/thread_pool.h"

#include <chrono>

namespace linalgd::cpu {
namespace {

// A blocked solve opens loops a few dozen microseconds apart, which is about what waking a sleeping
// thread costs. So a thread polls this long before it sleeps.
constexpr std::chrono::microseconds kPollTime{100};

void PollUntil(absl::FunctionRef<bool()> done) {
  const auto give_up = std::chrono::steady_clock::now() + kPollTime;
  while (!done() && std::chrono::steady_clock::now() < give_up) std::this_thread::yield();
}

}  // namespace

ThreadPool::ThreadPool(int threads) : threads_(threads) {
  for (int i = 1; i < threads; ++i) helpers_.emplace_back([this] { Help(); });
}

ThreadPool::~ThreadPool() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  helper_wanted_.notify_all();
}

void ThreadPool::Occupy(absl::FunctionRef<void()> work) {
  ++busy_;
  work();
  Release();
}

void ThreadPool::Release() {
  const std::lock_guard lock(mutex_);
  --busy_;
  if (!loops_.empty()) helper_wanted_.notify_one();
}

void ThreadPool::Vacate(std::atomic<bool>& paused, absl::FunctionRef<void()> wait) {
  paused = true;
  Release();
  wait();
  const std::lock_guard lock(mutex_);
  paused = false;
  if (++busy_ < threads_) helper_wanted_.notify_all();
}

void ThreadPool::ParallelFor(int64_t count, const std::atomic<bool>& paused,
                             absl::FunctionRef<void(int64_t)> task) {
  if (count <= 1 || threads_ == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  Loop loop{task, count, paused};
  std::unique_lock lock(mutex_);
  loops_.push_back(&loop);
  const int64_t wanted = std::min<int64_t>(count - 1, threads_ - busy_);
  ++loops_opened_;
  lock.unlock();
  for (int64_t i = 0; i < wanted; ++i) helper_wanted_.notify_one();

  for (int64_t i = loop.next++; i < count; i = loop.next++) task(i);

  const auto helpers_gone = [&] { return loop.helpers == 0; };
  PollUntil(helpers_gone);
  lock.lock();
  std::erase(loops_, &loop);
  helper_left_.wait(lock, helpers_gone);
}

ThreadPool::Loop* ThreadPool::FindLoopToJoin() {
  if (busy_ >= threads_) return nullptr;
  Loop* neediest = nullptr;
  for (Loop* loop : loops_) {
    if (loop->next >= loop->count || loop->paused) continue;
    if (neediest == nullptr || loop->helpers < neediest->helpers) neediest = loop;
  }
  return neediest;
}

void ThreadPool::Help() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    Loop* loop = FindLoopToJoin();
    if (loop == nullptr) {
      helper_wanted_.wait(lock);
      continue;
    }
    ++busy_;
    ++loop->helpers;
    const uint64_t seen = loops_opened_;
    lock.unlock();
    // A caller that arrives meanwhile takes this core back after the current task, and a new loop
    // may need it more.
    while (busy_ <= threads_ && !loop->paused && loops_opened_ == seen) {
      const int64_t i = loop->next++;
      if (i >= loop->count) break;
      loop->task(i);
    }
    lock.lock();
    --busy_;
    --loop->helpers;
    helper_left_.notify_all();
    if (FindLoopToJoin() != nullptr) continue;
    const uint64_t opened = loops_opened_;
    lock.unlock();
    PollUntil([&] { return loops_opened_ != opened || busy_ == 0 || busy_ >= threads_; });
    lock.lock();
  }
}

}  // namespace linalgd::cpu
