#include "server/engine/tenants.h"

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
  for (const TenantSettings& own : settings) {
    Tenant& tenant = Named(own.name);
    tenant.weight = own.weight;
    tenant.disk_limit = own.disk_bytes.value_or(Tenant::kNoLimit);
    tenant.queue.jobs->SetFraction(own.weight / total_weight);
    tenant.queue.bytes->SetFraction(own.weight / total_weight);
  }
}

std::vector<const Tenant*> Tenants::All() const {
  const std::lock_guard lock(mutex_);
  std::vector<const Tenant*> all;
  all.reserve(by_name_.size());
  for (const auto& [name, tenant] : by_name_) all.push_back(tenant.get());
  return all;
}

}  // namespace linalgd
