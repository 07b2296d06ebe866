// A bounded quantity, such as bytes or jobs, lent out in leases. Budgets are thread-safe, and a
// lease keeps its budget alive.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>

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
  int64_t amount() const { return budget_ != nullptr ? amount_ : 0; }

 private:
  friend class Budget;
  Lease(std::shared_ptr<Budget> budget, int64_t amount)
      : budget_(std::move(budget)), amount_(amount) {}

  std::shared_ptr<Budget> budget_;
  int64_t amount_ = 0;
};

// Make one with std::make_shared.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  // With a `parent` this is one client's share, and every lease also comes out of the parent. A
  // nearly unused share lends any amount that the parent has, so that it never bars one large job.
  explicit Budget(int64_t capacity, std::shared_ptr<Budget> parent = nullptr)
      : capacity_(capacity), parent_(std::move(parent)) {}

  std::optional<Lease> TryLease(int64_t amount);

  int64_t used() const { return used_; }
  int64_t capacity() const { return capacity_; }

 private:
  friend class Lease;
  bool Take(int64_t amount);
  void GiveBack(int64_t amount);

  const int64_t capacity_;
  const std::shared_ptr<Budget> parent_;
  std::atomic<int64_t> used_{0};
};

}  // namespace linalgd
