// Logs the jobs that are slow or that fail, one line each, within a rate. Thread-safe. No line has
// tensor data, a token, a whole tensor id or any other text of a client's.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "server/engine/observer.h"

namespace linalgd {

class JobLog {
 public:
  explicit JobLog(Seconds slow_job) : slow_job_(slow_job) {}

  void OnJob(const JobRecord& record);

 private:
  // Each tenant has one for slow jobs and one for failures, so that no flood hides the other kind
  // or another tenant.
  struct Allowance {
    Clock::time_point spent_until;
    int64_t unlogged = 0;
  };

  // Nothing if the job may not have a line. Otherwise how many before it had none.
  std::optional<int64_t> Admit(const Tenant* tenant, bool slow);

  const Seconds slow_job_;
  std::mutex mutex_;
  std::map<std::pair<const Tenant*, bool>, Allowance> allowances_;
};

}  // namespace linalgd
