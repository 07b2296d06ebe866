#include "client/cli/activity_output.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace linalgd::cli {
namespace {

using Row = std::vector<std::string>;

void WriteColumns(const std::vector<Row>& rows, std::ostream& out) {
  std::vector<size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i)
      out << row[i] << std::string(widths[i] + 2 - row[i].size(), ' ');
    out << row.back() << "\n";
  }
}

std::string FormatTime(Seconds time) { return absl::StrFormat("%.2fs", time.count()); }

std::string FormatSize(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB"};
  auto size = static_cast<double>(bytes);
  size_t unit = 0;
  for (; size >= 1024 && unit + 1 < kUnits.size(); ++unit) size /= 1024;
  return absl::StrFormat("%.*f%s", unit > 0 ? 1 : 0, size, kUnits[unit]);
}

std::string FormatUse(int64_t bytes, std::optional<int64_t> limit) {
  return FormatSize(bytes) + (limit ? "/" + FormatSize(*limit) : "");
}

}  // namespace

void WriteText(const std::vector<JobInfo>& jobs, std::ostream& out) {
  std::vector<Row> rows = {{"ID", "TENANT", "STATE", "PRIORITY", "AGE", "DEVICE", "PEER", "STEPS"}};
  for (const JobInfo& job : jobs) {
    rows.push_back({job.id, job.tenant, job.state, Name(job.priority), FormatTime(job.age),
                    FormatTime(job.device_time), job.peer, job.steps});
  }
  WriteColumns(rows, out);
}

void WriteTop(const Activity& now, const Activity& before, Seconds interval, size_t most_jobs,
              std::ostream& out) {
  std::vector<Row> rows = {
      {"TENANT", "WEIGHT", "STREAMS", "JOBS/S", "FULL/S", "UNFINISHED", "STORE", "DISK"}};
  for (const TenantInfo& tenant : now.tenants) {
    const auto found = std::ranges::find(before.tenants, tenant.name, &TenantInfo::name);
    const TenantInfo old = found != before.tenants.end() ? *found : TenantInfo();
    // A replica that restarts counts from 0 again.
    const auto rate = [&](int decimals, auto growth) {
      return absl::StrFormat("%.*f", decimals, std::max<double>(growth, 0) / interval.count());
    };
    rows.push_back({tenant.name, absl::StrCat(tenant.weight),
                    rate(2, (tenant.device_time - old.device_time).count()),
                    rate(1, tenant.jobs_answered - old.jobs_answered),
                    rate(1, tenant.jobs_turned_away - old.jobs_turned_away),
                    absl::StrCat(tenant.jobs_admitted),
                    FormatUse(tenant.store_bytes, tenant.store_limit),
                    FormatUse(tenant.disk_bytes, tenant.disk_limit)});
  }
  WriteColumns(rows, out);
  out << "\n";
  const size_t shown = std::min(most_jobs, now.jobs.size());
  WriteText({now.jobs.begin(), now.jobs.begin() + static_cast<ptrdiff_t>(shown)}, out);
  if (shown < now.jobs.size()) out << "and more, which `linalgctl jobs` lists\n";
}

}  // namespace linalgd::cli
