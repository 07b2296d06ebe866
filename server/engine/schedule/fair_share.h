// Shares the time of some devices among tenants by their weights, a tenant's among its priorities,
// and a priority's among its size classes. Each is an account in a tree, and at each level the one
// that has had least for its weight goes next. It has no lock and no clock.
//
// An account that has nothing waiting saves up only a little, so idle shares are lent and not owed.
#pragma once

#include <map>

#include "absl/functional/function_ref.h"
#include "core/job.h"

namespace linalgd {

// The least that a long batch runs before it gives way.
inline constexpr std::chrono::milliseconds kQuantum{10};

class FairShare {
 public:
  class Account {
   private:
    friend class FairShare;

    Account* parent_ = nullptr;
    int key_ = 0;  // The lower wins a tie.
    double weight_ = 1;
    Seconds credit_{};  // The most that it saves up.
    Seconds served_{};  // Its time over its weight, on a scale shared with its siblings.
    Seconds level_{};   // Where on their scale its children have got to.
    int waiting_ = 0;
    std::map<int, Account> children_;
  };

  // A leaf, which lives as long as the tree.
  Account& AccountFor(int tenant, int weight, Priority priority, int size_class);

  static void SetTenantWeight(Account& leaf, int weight) {
    leaf.parent_->parent_->weight_ = weight;
  }
  // Counts what waits for a device, as it comes (1) and goes (-1).
  static void AddWaiting(Account& leaf, int count);
  static void Charge(Account& leaf, Seconds time);

  // Offers leaves that have something waiting to `accept`. The last one that it accepts is the
  // first in turn of all that it would.
  void Search(absl::FunctionRef<bool(const Account&)> accept) const;
  // Whether `a` goes before `b`. With `clearly`, by enough to be worth interrupting it.
  static bool Precedes(const Account& a, const Account& b, bool clearly = false);
  // Whether nothing else that its tenant has waiting goes clearly before it.
  static bool LeadsItsTenant(const Account& leaf);
  // Whether the tenant of `a` has had no more than its share beside that of `b`.
  static bool TenantIsDue(const Account& a, const Account& b);

  bool has_waiting() const { return root_.waiting_ > 0; }

 private:
  static Seconds Served(const Account& account);
  static Seconds Rank(const Account& account);
  static bool SearchUnder(const Account& account, absl::FunctionRef<bool(const Account&)> accept);

  Account root_;
};

}  // namespace linalgd
