#include "server/engine/tenants.h"

#include <algorithm>
#include <cmath>

namespace linalgd {

Tenant& Tenants::Named(std::string_view name) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Tenant>& tenant = by_name_[std::string(name)];
  if (tenant == nullptr) {
    tenant = std::unique_ptr<Tenant>(
        new Tenant{std::string(name), static_cast<int>(by_name_.size()) - 1, whole_queue_.Part(1)});
  }
  return *tenant;
}

void Tenants::Configure(std::span<const TenantSettings> settings) {
  double total_weight = 0;
  for (const TenantSettings& own : settings) total_weight += own.weight;
  std::vector<const Tenant*> configured;
  for (const TenantSettings& own : settings) {
    Tenant& tenant = Named(own.name);
    configured.push_back(&tenant);
    tenant.weight = own.weight;
    tenant.disk_limit = own.disk_bytes.value_or(Tenant::kNoLimit);
    tenant.queue.jobs->SetFraction(own.weight / total_weight);
    tenant.queue.bytes->SetFraction(own.weight / total_weight);
  }
  const std::lock_guard lock(mutex_);
  configured_ = std::move(configured);
}

std::vector<const Tenant*> Tenants::LendersTo(const Tenant& borrower) const {
  const std::lock_guard lock(mutex_);
  std::vector<const Tenant*> lenders = configured_;
  std::erase(lenders, &borrower);
  return lenders;
}

int64_t Tenants::LendableTo(const Tenant& borrower) const {
  int64_t bytes = 0;
  for (const Tenant* lender : LendersTo(borrower)) bytes += lender->lendable->capacity();
  return bytes;
}

// It asks them all even after a refusal, so that they come to hold room at the same time.
bool Tenants::Borrow(const Tenant& borrower, int64_t bytes, Lease& lease) const {
  const double part =
      static_cast<double>(bytes) / static_cast<double>(std::max(bytes, LendableTo(borrower)));
  bool lent = true;
  for (const Tenant* lender : LendersTo(borrower)) {
    const auto amount = std::llround(part * static_cast<double>(lender->lendable->capacity()));
    std::optional<Lease> loan = lender->lendable->TryLeaseInTurn(amount, Clock::now());
    lent &= loan.has_value();
    if (loan) lease.Add(*std::move(loan));
  }
  return lent;
}

std::vector<const Tenant*> Tenants::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<const Tenant*> all;
  all.reserve(by_name_.size());
  for (const auto& [name, tenant] : by_name_) all.push_back(tenant.get());
  return all;
}

}  // namespace linalgd
