// The teams that share a server, and who is calling. Thread-safe. A tenant lives as long as the
// engine, even after its tokens have gone.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/status.h"
#include "server/engine/budget.h"
#include "server/engine/store/tenant_name.h"

namespace linalgd {

struct TenantSettings {
  bool operator==(const TenantSettings&) const = default;

  std::string name;
  int weight = 1;
  std::optional<int64_t> store_bytes;
  std::optional<int64_t> disk_bytes;
};

// Bounds on the jobs admitted and not finished, and on the bytes of those and of unsent replies.
struct QueueShare {
  QueueShare Part(double fraction) const {
    return {std::make_shared<Budget>(jobs, fraction), std::make_shared<Budget>(bytes, fraction)};
  }

  std::shared_ptr<Budget> jobs;
  std::shared_ptr<Budget> bytes;
};

struct Tenant {
  static constexpr int64_t kNoLimit = INT64_MAX;

  void Charge(Clock::duration time) { device_ticks += time.count(); }
  Clock::duration device_time() const { return Clock::duration(device_ticks); }

  const std::string name;
  const int number = 0;  // From 0, in order of first mention.
  const QueueShare queue;
  // The part of its bytes that other tenants may borrow for jobs larger than their own shares.
  const std::shared_ptr<Budget> lendable = std::make_shared<Budget>(queue.bytes, 0.5);
  std::atomic<int> weight{1};
  std::atomic<int64_t> disk_limit{kNoLimit};
  std::atomic<Clock::rep> device_ticks{0};
  std::atomic<int64_t> jobs_answered{0};
  std::atomic<int64_t> jobs_turned_away{0};
};

// Who made a call. Immutable once it is shared.
struct Caller {
  Viewer viewer() const { return {tenant->name, sees_all}; }

  Tenant* tenant = nullptr;  // Null if its token was refused, and then so are all its jobs.
  bool sees_all = false;
  absl::Status
      may_write;  // The answer to a job that asks for a durable tensor, if it is a failure.
  std::string peer;
  std::string trace_id;
};

class Tenants {
 public:
  // The default tenant has the whole queue until Configure says otherwise.
  explicit Tenants(QueueShare whole_queue) : whole_queue_(std::move(whole_queue)) {}

  Tenant& Named(std::string_view name);
  // These share the queue by their weights.
  void Configure(std::span<const TenantSettings> settings);
  std::vector<const Tenant*> All() const;  // In order of name.

  int64_t LendableTo(const Tenant& borrower) const;
  // Adds loans from all the other tenants to `lease`. False if any of them has no room for now.
  bool Borrow(const Tenant& borrower, int64_t bytes, Lease& lease) const;

 private:
  std::vector<const Tenant*> LendersTo(const Tenant& borrower) const;

  const QueueShare whole_queue_;
  mutable std::mutex mutex_;
  std::map<std::string, std::unique_ptr<Tenant>, std::less<>> by_name_;
  std::vector<const Tenant*> configured_;
};

}  // namespace linalgd
