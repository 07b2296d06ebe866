#include "server/engine/schedule/fair_share.h"

#include <algorithm>
#include <array>
#include <optional>

namespace linalgd {
namespace {

// Enough to outlast the gaps in a busy client's sending, and the tile by which another overruns.
constexpr std::chrono::milliseconds kTenantCredit{200};
constexpr std::chrono::milliseconds kSizeClassCredit{40};

// A priority gets this many times the time of the next.
constexpr double kPriorityStep = 20;

int LevelOf(Priority priority) {
  return priority == Priority::kHigh ? 0 : priority == Priority::kNormal ? 1 : 2;
}

}  // namespace

FairShare::Account& FairShare::AccountFor(int tenant, int weight, Priority priority,
                                          int size_class) {
  const auto child = [](Account& parent, int key, double own_weight, Seconds credit) -> Account& {
    Account& account = parent.children_[key];
    if (account.parent_ == nullptr) account.served_ = parent.level_ - credit / own_weight;
    account.parent_ = &parent;
    account.key_ = key;
    account.weight_ = own_weight;
    account.credit_ = credit;
    return account;
  };
  constexpr std::array kWeights = {kPriorityStep * kPriorityStep, kPriorityStep, 1.0};
  const int level = LevelOf(priority);
  Account& own = child(root_, tenant, weight, kTenantCredit);
  return child(child(own, level, kWeights[level], {}), size_class, 1, kSizeClassCredit);
}

Seconds FairShare::Served(const Account& account) {
  if (account.waiting_ > 0) return account.served_;
  return std::max(account.served_, account.parent_->level_ - account.credit_ / account.weight_);
}

// Where it would be after one more quantum. So of two that are level, the weightier goes first.
Seconds FairShare::Rank(const Account& account) {
  return Served(account) + Seconds(kQuantum) / account.weight_;
}

void FairShare::AddWaiting(Account& leaf, int count) {
  for (Account* account = &leaf; account != nullptr; account = account->parent_) {
    if (account->parent_ != nullptr) account->served_ = Served(*account);
    account->waiting_ += count;
  }
}

// The level follows whoever has waited with least, so an account that arrives neither owes nor is
// owed for what went before.
void FairShare::Charge(Account& leaf, Seconds time) {
  for (Account* account = &leaf; account->parent_ != nullptr; account = account->parent_) {
    account->served_ = Served(*account) + time / account->weight_;
    Account& parent = *account->parent_;
    std::optional<Seconds> least;
    for (const auto& [key, sibling] : parent.children_) {
      if (sibling.waiting_ > 0) least = std::min(least.value_or(sibling.served_), sibling.served_);
    }
    parent.level_ = std::max(parent.level_, least.value_or(account->served_));
  }
}

bool FairShare::SearchUnder(const Account& account,
                            absl::FunctionRef<bool(const Account&)> accept) {
  if (account.children_.empty()) return accept(account);
  std::optional<Seconds> best;
  for (const auto& [key, child] : account.children_) {
    if (child.waiting_ > 0 && (!best || Rank(child) < *best) && SearchUnder(child, accept))
      best = Rank(child);
  }
  return best.has_value();
}

void FairShare::Search(absl::FunctionRef<bool(const Account&)> accept) const {
  if (has_waiting()) SearchUnder(root_, accept);
}

bool FairShare::Precedes(const Account& a, const Account& b, bool clearly) {
  if (a.parent_ != b.parent_) return Precedes(*a.parent_, *b.parent_, clearly);
  const Seconds margin = clearly ? a.credit_ / a.weight_ / 4 : Seconds();
  return std::pair(Rank(a) + margin, a.key_) < std::pair(Rank(b), b.key_);
}

bool FairShare::LeadsItsTenant(const Account& leaf) {
  const auto leads = [](const Account& account) {
    return std::ranges::none_of(account.parent_->children_, [&](const auto& sibling) {
      return sibling.second.waiting_ > 0 && Precedes(sibling.second, account, /*clearly=*/true);
    });
  };
  return leads(leaf) && leads(*leaf.parent_);
}

bool FairShare::TenantIsDue(const Account& a, const Account& b) {
  return !Precedes(*b.parent_->parent_, *a.parent_->parent_, /*clearly=*/true);
}

}  // namespace linalgd
