#include "server/engine/budget.h"

#include <algorithm>

namespace linalgd {

Lease& Lease::operator=(Lease&& other) noexcept {
  ShrinkTo(0);
  budget_ = std::move(other.budget_);
  amount_ = other.amount_;
  loans_ = std::move(other.loans_);
  return *this;
}

void Lease::ShrinkTo(int64_t amount) {
  for (int64_t left = amount - amount_; Lease & loan : loans_) {
    loan.ShrinkTo(std::max<int64_t>(left, 0));
    left -= loan.amount_;
  }
  if (budget_ == nullptr || amount >= amount_) return;
  budget_->GiveBack(amount_ - amount);
  amount_ = amount;
}

int64_t Budget::capacity() const {
  if (parent_ == nullptr) return capacity_;
  const int64_t whole = parent_->capacity();
  const double fraction = fraction_;
  return fraction < 1 ? static_cast<int64_t>(static_cast<double>(whole) * fraction) : whole;
}

std::optional<Lease> Budget::TryLease(int64_t amount) {
  if (!Take(amount, std::nullopt)) return std::nullopt;
  return Lease(shared_from_this(), amount);
}

std::optional<Lease> Budget::TryLeaseInTurn(int64_t amount, Clock::time_point now) {
  if (!Take(amount, now)) return std::nullopt;
  return Lease(shared_from_this(), amount);
}

bool Budget::Take(int64_t amount, std::optional<Clock::time_point> now) {
  if (!(now ? TakeOwnInTurn(amount, *now) : TakeOwn(amount, 0))) return false;
  if (parent_ == nullptr || parent_->Take(amount, now)) return true;
  used_ -= amount;
  return false;
}

// It leaves enough for a later lease of `held` to succeed.
bool Budget::TakeOwn(int64_t amount, int64_t held) {
  const int64_t limit = capacity();
  const int64_t nearly_unused = parent_ != nullptr ? limit / 16 : -1;
  const int64_t room = held > 0 ? std::max(limit - held, nearly_unused) : limit;
  int64_t before = used_;
  do {
    if (amount > room - before && (held > 0 || before > nearly_unused)) return false;
  } while (!used_.compare_exchange_weak(before, before + amount));
  return true;
}

// A retry is known by its amount.
bool Budget::TakeOwnInTurn(int64_t amount, Clock::time_point now) {
  constexpr size_t kMaxWaiters = 64;
  if (!has_waiters_ && TakeOwn(amount, 0)) return true;
  const std::lock_guard lock(mutex_);
  std::erase_if(waiters_, [&](const Waiter& waiter) { return waiter.until <= now; });
  const auto first = std::ranges::find_if(waiters_, &Waiter::has_retried);
  const auto own = std::ranges::find(waiters_, amount, &Waiter::amount);
  // Tiny amounts go ahead, since it would take hundreds of them to keep a large one out.
  const bool yields = first != waiters_.end() && first < own && amount > capacity() / 4096;
  const bool taken = TakeOwn(amount, yields ? first->amount : 0);
  if (own == waiters_.end()) {
    if (!taken && amount > capacity() / 16 && waiters_.size() < kMaxWaiters)
      waiters_.push_back({amount, now + kHoldTime});
  } else if (taken) {
    waiters_.erase(own);
  } else {
    *own = {amount, now + kHoldTime, /*has_retried=*/true};
  }
  has_waiters_ = !waiters_.empty();
  return taken;
}

void Budget::GiveBack(int64_t amount) {
  used_ -= amount;
  if (parent_ != nullptr) parent_->GiveBack(amount);
}

}  // namespace linalgd
