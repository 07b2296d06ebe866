// A client's replicas, and the calls on them that are not jobs. Thread-safe; the
// calls block and throw Error.
#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "client/cpp/replica.h"

namespace grpc {
class CompletionQueue;
}  // namespace grpc

namespace linalgd::sdk {

class Replicas {
 public:
  // The options outlive it.
  Replicas(const std::string& addresses, const ClientOptions& options);

  std::deque<Replica>& all() { return replicas_; }

  ServerInfo Info(Clock::time_point deadline);
  std::vector<ResidentInfo> List(bool durable, Clock::time_point deadline);
  bool IsServing(Clock::time_point deadline);
  // False if no replica that answered had it.
  bool Delete(const std::string& id, bool durable, const std::string& tenant,
              Clock::time_point deadline);
  Activity Jobs(Clock::time_point deadline);
  bool Cancel(const std::string& job_id, Clock::time_point deadline);

 private:
  template <typename Ask>
  void AskUntilAnswered(Clock::time_point deadline, bool ask_all, const Ask& ask);
  // The answers of every replica, also behind a DNS name, but for those that say NOT_FOUND.
  template <typename Response, typename Method, typename Request>
  std::vector<Response> AskEach(Method method, const Request& request, Clock::time_point deadline);

  std::deque<Replica> replicas_;
  bool wait_for_server_;
};

// Waits for the operations already started, and discards their events.
void AwaitShutdown(grpc::CompletionQueue& queue);

}  // namespace linalgd::sdk
