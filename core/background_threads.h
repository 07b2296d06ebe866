// Named threads that take work from one queue, in order. Thread-safe.
#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace linalgd {

class BackgroundThreads {
 public:
  BackgroundThreads(const char* name, int count) {
    for (int i = 0; i < count; ++i)
      pthread_setname_np(threads_.emplace_back([this] { Run(); }).native_handle(), name);
  }
  ~BackgroundThreads() { Stop(); }

  // Once they have stopped, it runs the work itself.
  void Post(std::function<void()> work) {
    std::unique_lock lock(mutex_);
    if (stopping_) {
      lock.unlock();
      return work();
    }
    queue_.push_back(std::move(work));
    posted_.notify_one();
  }

  // Waits for all the work that has been posted.
  void Stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
      posted_.notify_all();
    }
    threads_.clear();
  }

 private:
  void Run() {
    for (;;) {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [this] { return stopping_ || !queue_.empty(); });
      if (queue_.empty()) return;
      const std::function<void()> work = std::move(queue_.front());
      queue_.pop_front();
      lock.unlock();
      work();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> queue_;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace linalgd
