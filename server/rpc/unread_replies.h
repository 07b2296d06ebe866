// Cancels the unary calls whose clients do not take their replies, which would otherwise hold their
// part of the queue for ever. Thread-safe.
#pragma once

#include <mutex>
#include <unordered_map>

#include "core/timer.h"
#include "grpcpp/server_context.h"

namespace linalgd {

class UnreadReplies {
 public:
  explicit UnreadReplies(Clock::duration patience)
      : patience_(patience), timer_(std::chrono::milliseconds(100), [this] { CancelOverdue(); }) {}

  // A call that is added must be removed before its context ends.
  void Add(grpc::ServerContext* call) {
    const std::lock_guard lock(mutex_);
    since_[call] = Clock::now();
  }

  void Remove(grpc::ServerContext* call) {
    const std::lock_guard lock(mutex_);
    since_.erase(call);
  }

 private:
  void CancelOverdue() {
    const std::lock_guard lock(mutex_);
    for (const auto& [call, since] : since_) {
      if (Clock::now() - since > patience_) call->TryCancel();
    }
  }

  const Clock::duration patience_;
  std::mutex mutex_;
  std::unordered_map<grpc::ServerContext*, Clock::time_point> since_;
  PeriodicTask timer_;
};

}  // namespace linalgd
