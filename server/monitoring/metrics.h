// Turns what the engine reports into Prometheus series and log lines. Thread-safe. Labels come from
// closed sets and from the token file's names, so no request can add a series.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "server/engine/engine.h"
#include "server/engine/observer.h"
#include "server/monitoring/job_log.h"

namespace linalgd {

class Metrics final : public Observer {
 public:
  Metrics(const std::vector<std::string>& devices, Seconds slow_job);
  ~Metrics() override;

  void OnJob(const JobRecord& record) override;
  void OnBatch(const std::string& device, int size, Seconds busy) override;
  void OnDeviceFault(const std::string& device, const absl::Status& cause, bool lost) override;
  void OnAudit(const std::string& device, Verdict verdict) override;
  void OnAuditFailure(const std::string& device, const std::string& what) override;
  void OnKernelDisabled(const std::string& device, const std::string& op,
                        const std::string& why) override;

  // Prometheus's text format.
  std::string Scrape(const Engine& engine, int64_t open_streams) const;

 private:
  struct Series;
  std::unique_ptr<Series> series_;
  JobLog job_log_;
};

}  // namespace linalgd
