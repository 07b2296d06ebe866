// One of a client's addresses, and its channel. Thread-safe.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "linalgd/client.h"

namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace linalgd::sdk {

class Replica {
 public:
  // The options outlive it. Throws Error if the address or the TLS files are unusable.
  Replica(std::string address, const ClientOptions& options);

  const std::string& address() const { return address_; }

  // For a new call. A channel that is down or late is replaced about once a second. The new one
  // reads the TLS files again, looks the name up at once where gRPC would back off for minutes, and
  // leaves out any of the name's addresses that does not answer.
  std::shared_ptr<grpc::Channel> Channel();
  void Authorize(grpc::ClientContext& context) const;

  // Its last attempt to connect failed. A proxy that only turns one call away is not down.
  bool IsDown() const;
  bool IsConnected() const;
  // It let a deadline pass in silence, as a frozen server does, and has not answered since.
  std::atomic<bool> late{false};

  // A failed call's status, naming the address and the likely cause if the server was not reached.
  Error ErrorFrom(const grpc::Status& status) const;

 private:
  std::shared_ptr<grpc::Channel> NewChannel() const;

  const std::string address_;
  const ClientOptions& options_;
  const std::string proxy_;
  mutable std::mutex mutex_;
  std::shared_ptr<grpc::Channel> channel_;
  std::shared_ptr<grpc::Channel> previous_;  // Replaced for being late, though it was connected.
  Clock::time_point renewed_ = Clock::now();
};

}  // namespace linalgd::sdk
