// Tells running work that nobody waits for it any more. Thread-safe.
#pragma once

#include <atomic>

#include "core/job.h"
#include "core/status.h"

namespace linalgd {

class CancelToken {
 public:
  // `why` is kCancelled, or kExpired if the call's own deadline has passed. The first one stands.
  void Cancel(Reason why) {
    Reason none = kNotCancelled;
    reason_.compare_exchange_strong(none, why);
  }

  bool cancelled() const { return reason_.load(std::memory_order_relaxed) != kNotCancelled; }

  // The error of a job that was stopped early: by Cancel, or else by its timeout.
  absl::Status Stopped() const {
    return reason_ == Reason::kCancelled
               ? Fail(Reason::kCancelled, "the job was cancelled while it ran")
               : Fail(Reason::kExpired, "the job's deadline passed while it ran");
  }

  // The job's own timeout, set before the token is shared. Unlike Cancel, it stops only the kernels
  // that ask about it.
  Clock::time_point deadline = Clock::time_point::max();

 private:
  static constexpr Reason kNotCancelled = Reason::kInternal;

  std::atomic<Reason> reason_{kNotCancelled};
};

}  // namespace linalgd
