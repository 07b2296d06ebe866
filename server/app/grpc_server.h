// The gRPC listener, with health and reflection. Thread-safe.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/app/config.h"

namespace linalgd {

class GrpcServer {
 public:
  // The engine and the config outlive it. Fails, naming the cause, if it cannot listen or read its
  // TLS files or tokens.
  static absl::StatusOr<std::unique_ptr<GrpcServer>> Start(Engine& engine, const Config& config);
  // Cancels the calls that remain, and waits for their jobs.
  virtual ~GrpcServer() = default;

  virtual const std::string& address() const = 0;
  virtual int64_t open_streams() const = 0;
  // False if it can accept no more connections, ever.
  virtual bool listening() const = 0;
  // Listening and not draining, and a device is left.
  virtual bool ready() const = 0;

  // Goes not-ready, refuses new jobs, and waits until the admitted ones have been answered and the
  // streams have closed. False if the deadline came first.
  virtual bool Drain(Clock::time_point deadline) = 0;
};

}  // namespace linalgd
