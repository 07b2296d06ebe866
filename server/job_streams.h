// Serves ExecuteStream, and watches over the open streams' ages and stalls. Thread-safe. It must
// outlive the gRPC server, and the engine and the config must outlive it.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "server/call.h"
#include "server/config.h"
#include "server/engine/ticker.h"

namespace linalgd {

class JobStreams {
 public:
  JobStreams(Engine& engine, const Config& config);

  // Refuses the stream if `admission` is a failure, or if too many are open.
  std::shared_ptr<CallHandler> Open(Call& call, absl::Status admission);
  // Tells every stream, now and later, that the server is stopping.
  void Drain();
  int64_t count() const;

 private:
  class JobStream;

  void Inspect();

  Engine& engine_;
  const Config& config_;
  std::atomic<bool> draining_{false};
  mutable std::mutex mutex_;
  std::unordered_set<std::shared_ptr<JobStream>> open_;
  Ticker ticker_;
};

}  // namespace linalgd
