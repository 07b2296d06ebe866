// An observer for tests, which override what they want to hear of.
#pragma once

#include "server/engine/observer.h"

namespace linalgd::test {

class UnheedingObserver : public Observer {
 public:
  void OnJob(const JobRecord& /*record*/) override {}
  void OnBatch(const std::string& /*device*/, int /*size*/, Seconds /*busy*/) override {}
  void OnDeviceFault(const std::string& /*device*/, const absl::Status& /*cause*/,
                     bool /*lost*/) override {}
  void OnAudit(const std::string& /*device*/, Verdict /*verdict*/) override {}
  void OnAuditFailure(const std::string& /*device*/, const std::string& /*what*/) override {}
  void OnKernelDisabled(const std::string& /*device*/, const std::string& /*op*/,
                        const std::string& /*why*/) override {}
};

}  // namespace linalgd::test
