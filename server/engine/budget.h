// A bounded quantity, such as bytes or jobs, lent out in leases. Budgets are thread-safe, and a
// lease keeps its budget alive.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/job.h"

namespace linalgd {

class Budget;

// Gives its amount back when destroyed.
class Lease {
 public:
  Lease() = default;
  Lease(Lease&& other) noexcept = default;
  Lease& operator=(Lease&& other) noexcept;
  ~Lease() { ShrinkTo(0); }

  void ShrinkTo(int64_t amount);
  // Takes on a lease from another budget, which is the first to shrink. amount() leaves it out.
  void Add(Lease loan) { loans_.push_back(std::move(loan)); }
  int64_t amount() const { return budget_ != nullptr ? amount_ : 0; }

 private:
  friend class Budget;
  Lease(std::shared_ptr<Budget> budget, int64_t amount)
      : budget_(std::move(budget)), amount_(amount) {}

  std::shared_ptr<Budget> budget_;
  int64_t amount_ = 0;
  std::vector<Lease> loans_;
};

// Make one with std::make_shared.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  // How long room is held for a large amount, from each time that it is refused.
  static constexpr std::chrono::seconds kHoldTime{2};

  explicit Budget(int64_t capacity) : capacity_(capacity) {}
  // One client's share, whose every lease also comes out of the parent. A nearly unused share lends
  // any amount that the parent has, so that it never bars one large job.
  Budget(std::shared_ptr<Budget> parent, double fraction)
      : parent_(std::move(parent)), fraction_(fraction) {}

  std::optional<Lease> TryLease(int64_t amount);
  // The same for callers that retry. Once a large amount has been refused twice, room is held for
  // it as other leases end, for one such amount at a time and the oldest first. Otherwise steady
  // small ones would keep it out for ever.
  std::optional<Lease> TryLeaseInTurn(int64_t amount, Clock::time_point now);

  void SetFraction(double fraction) { fraction_ = fraction; }
  double fraction() const { return fraction_; }
  int64_t used() const { return used_; }
  int64_t capacity() const;

 private:
  friend class Lease;

  // A large amount that has been refused.
  struct Waiter {
    int64_t amount;
    Clock::time_point until;
    bool has_retried = false;
  };

  bool Take(int64_t amount, std::optional<Clock::time_point> now);
  bool TakeOwn(int64_t amount, int64_t held);
  bool TakeOwnInTurn(int64_t amount, Clock::time_point now);
  void GiveBack(int64_t amount);

  const int64_t capacity_ = 0;
  const std::shared_ptr<Budget> parent_;
  std::atomic<double> fraction_{1};
  std::atomic<int64_t> used_{0};

  std::mutex mutex_;
  std::vector<Waiter> waiters_;  // Oldest first.
  std::atomic<bool> has_waiters_{false};
};

}  // namespace linalgd
