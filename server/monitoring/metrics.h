// Turns what the engine reports into Prometheus series and log lines. Thread-safe. Every series is
// made at start-up from closed sets, so no request can add one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "server/engine/engine.h"
#include "server/engine/observer.h"

namespace linalgd {

class Metrics final : public Observer {
 public:
  explicit Metrics(const std::vector<std::string>& devices);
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
};

}  // namespace linalgd
