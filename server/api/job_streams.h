// Serves ExecuteStream: it joins each call to a JobStream, and watches over the open ones.
// Thread-safe. It must outlive the gRPC server, and the engine and the options must outlive it.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <unordered_set>

#include "core/timer.h"
#include "server/api/job_stream.h"
#include "server/api/tokens.h"
#include "server/rpc/call.h"

namespace linalgd {

class JobStreams {
 public:
  JobStreams(Engine& engine, const ApiOptions& options);

  // Refuses the stream if its caller may not use the server, or if too many are open. Its jobs
  // follow later changes to the tokens, which outlive it.
  std::shared_ptr<CallHandler> Open(Call& call, const Tokens& tokens);

  // Tells every stream, now and later, that the server is stopping.
  void Drain();

  int64_t count() const { return slots_->used(); }

 private:
  class StreamCall;

  std::optional<Lease> TakeSlot(const Tenant& tenant);
  void Inspect();

  Engine& engine_;
  const ApiOptions& options_;
  const std::shared_ptr<Budget> slots_;
  std::atomic<bool> draining_{false};
  std::mutex mutex_;
  std::unordered_map<const Tenant*, std::shared_ptr<Budget>> shares_;  // Of the slots.
  std::unordered_set<std::shared_ptr<JobStream>> open_;
  PeriodicTask timer_;
};

}  // namespace linalgd
