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
  const std::lock_guard lock(mutex_);
  --busy_;
  if (!loops_.empty()) helper_wanted_.notify_one();
}

void ThreadPool::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) {
  if (count <= 1 || threads_ == 1) {
    for (int64_t i = 0; i < count; ++i) task(i);
    return;
  }
  Loop loop{task, count};
  std::unique_lock lock(mutex_);
  loops_.push_back(&loop);
  const int64_t wanted = std::min<int64_t>(count - 1, threads_ - busy_);
  lock.unlock();
  ++loops_opened_;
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
  for (Loop* loop : loops_) {
    if (loop->next < loop->count) return loop;
  }
  return nullptr;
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
    lock.unlock();
    // A caller that arrives meanwhile takes this core back after the current task.
    while (busy_ <= threads_) {
      const int64_t i = loop->next++;
      if (i >= loop->count) break;
      loop->task(i);
    }
    lock.lock();
    const uint64_t seen = loops_opened_;
    --busy_;
    --loop->helpers;
    helper_left_.notify_all();
    lock.unlock();
    PollUntil([&] { return loops_opened_ != seen || busy_ == 0 || busy_ >= threads_; });
    lock.lock();
  }
}

}  // namespace linalgd::cpu
