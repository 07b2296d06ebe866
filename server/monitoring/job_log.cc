#include "server/monitoring/job_log.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "server/monitoring/log.h"

namespace linalgd {
namespace {

constexpr std::chrono::milliseconds kLinePeriod{200};
constexpr int kBurstLines = 50;

Level LevelOf(bool slow) { return slow ? Level::kWarn : Level::kInfo; }

double Milliseconds(Seconds time) { return std::round(time.count() * 1e5) / 100; }

// Quoted has escaped every quote inside, and an apostrophe follows a letter.
std::string WithoutQuotations(const std::string& message) {
  std::string kept;
  for (size_t at = 0; at < message.size(); ++at) {
    kept += message[at];
    if (message[at] != '\'' || (at > 0 && absl::ascii_isalnum(message[at - 1]))) continue;
    const size_t start = ++at;
    while (at < message.size() && message[at] != '\'') at += message[at] == '\\' ? 2 : 1;
    kept += at > start ? "...'" : "'";
  }
  return kept;
}

void AddFailure(const Error& error, LogFields& fields) {
  fields.emplace_back("reason", Name(error.reason));
  if (error.step) fields.emplace_back("step", *error.step);
  if (error.matrix) fields.emplace_back("matrix", *error.matrix);
  if (error.index) fields.emplace_back("index", *error.index);
  // These may show the element that is at fault.
  const bool about_an_element = error.index || (error.reason == Reason::kBadDtype && !error.step);
  if (!about_an_element) fields.emplace_back("error", WithoutQuotations(error.message));
}

void AddTimes(const JobRecord& record, const JobDetails& details, LogFields& fields) {
  fields.emplace_back("total_ms", Milliseconds(record.duration));
  fields.emplace_back("input_ms", Milliseconds(details.input_time));
  fields.emplace_back("queue_ms", Milliseconds(details.queue_time));
  if (record.report == nullptr) return;
  const Report& report = *record.report;
  const Seconds known =
      details.input_time + details.queue_time + report.paused + report.transfer + report.kernel;
  fields.emplace_back("paused_ms", Milliseconds(report.paused));
  fields.emplace_back("transfer_ms", Milliseconds(report.transfer));
  fields.emplace_back("kernel_ms", Milliseconds(report.kernel));
  fields.emplace_back("other_ms", Milliseconds(std::max(record.duration - known, Seconds())));
  if (report.steps.size() > 1) {
    const auto slowest = std::ranges::max_element(report.steps);
    const auto step = slowest - report.steps.begin();
    fields.emplace_back("slowest_step", absl::StrCat(step, " ", record.steps[step].op->info.name,
                                                     " ", Milliseconds(*slowest), " ms"));
  }
  fields.emplace_back("device", report.device);
  fields.emplace_back("batch", report.batch_size);
}

void AppendOccupant(std::string* out, const Occupant& job) {
  absl::StrAppend(out, "job ", job.job_id, " of ", std::string(job.tenant), " (", job.op, ") for ",
                  Milliseconds(job.time), " ms");
}

}  // namespace

std::optional<int64_t> JobLog::Admit(const Tenant* tenant, bool slow) {
  const Clock::time_point now = Clock::now();
  const std::lock_guard lock(mutex_);
  Allowance& allowance = allowances_[{tenant, slow}];
  if (allowance.spent_until >= now + kBurstLines * kLinePeriod || !CanLogAtOnce(LevelOf(slow))) {
    ++allowance.unlogged;
    return std::nullopt;
  }
  allowance.spent_until = std::max(allowance.spent_until, now) + kLinePeriod;
  return std::exchange(allowance.unlogged, 0);
}

void JobLog::OnJob(const JobRecord& record) {
  const bool slow = record.duration > slow_job_;
  if (!slow && record.failure == nullptr) return;
  const std::optional<int64_t> unlogged = Admit(record.tenant, slow);
  if (!unlogged) return;

  const JobDetails details = record.details();
  const JobInfo& job = details.info;
  LogFields fields = {{"job_id", job.id}, {"tenant", job.tenant}, {"peer", job.peer}};
  if (!job.trace_id.empty()) fields.emplace_back("trace_id", job.trace_id);
  fields.emplace_back("priority", Name(job.priority));
  fields.emplace_back("steps", job.steps);
  if (record.failure != nullptr) AddFailure(*record.failure, fields);
  AddTimes(record, details, fields);
  if (details.jobs_ahead > 0) fields.emplace_back("jobs_ahead", details.jobs_ahead);
  if (!details.waited_behind.empty())
    fields.emplace_back("waited_behind",
                        absl::StrJoin(details.waited_behind, ", ", AppendOccupant));
  if (*unlogged > 0) fields.emplace_back("unlogged_before", *unlogged);
  LogLine(LevelOf(slow), record.failure != nullptr ? "failed job" : "slow job", fields);
}

}  // namespace linalgd
