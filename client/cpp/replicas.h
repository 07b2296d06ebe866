// The channels to a client's addresses, and the calls on them that are not jobs. Thread-safe; the
// calls block and throw Error.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "linalgd/client.h"

namespace grpc {
class Channel;
class ClientContext;
class CompletionQueue;
class Status;
}  // namespace grpc

namespace linalgd::sdk {

struct Replica {
  std::string address;
  std::shared_ptr<grpc::Channel> channel;
  bool uses_tls = false;
  std::string token;

  void Authorize(grpc::ClientContext& context) const;
  // Its last attempt to connect failed. A proxy that only turns one call away is not down.
  bool IsDown() const;
};

class Replicas {
 public:
  Replicas(const std::string& addresses, const ClientOptions& options);

  const std::vector<Replica>& all() const { return replicas_; }

  ServerInfo Info(Clock::time_point deadline) const;
  std::vector<ResidentInfo> List(Clock::time_point deadline) const;
  bool IsServing(Clock::time_point deadline) const;
  // False if no replica that answered had it.
  bool Delete(const std::string& id, Clock::time_point deadline) const;

 private:
  template <typename Ask>
  void AskUntilAnswered(Clock::time_point deadline, bool ask_all, const Ask& ask) const;

  std::vector<Replica> replicas_;
  bool wait_for_server_;
};

// Waits for the operations already started, and discards their events.
void AwaitShutdown(grpc::CompletionQueue& queue);

// A failed call's status, naming the address and the likely cause if the server was not reached.
Error ErrorFrom(const grpc::Status& status, const Replica& replica);

}  // namespace linalgd::sdk
