// gRPC's health protocol, for the server as a whole and for its one service. The library's own
// service would start threads that compete with our pollers for every socket. Thread-safe.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <unordered_set>

#include "server/rpc/call.h"

namespace linalgd {

// It outlives the gRPC server.
class Health {
 public:
  explicit Health(std::string service) : service_(std::move(service)) {}

  std::shared_ptr<CallHandler> Check(Call& call);
  std::shared_ptr<CallHandler> Watch(Call& call);

  bool serving() const { return serving_; }
  // For good. Those who watch are told.
  void StopServing();

 private:
  class Inquiry;

  const std::string service_;
  std::atomic<bool> serving_{true};
  std::mutex mutex_;  // Also guards the watchers' state.
  std::unordered_set<Inquiry*> watchers_;
};

}  // namespace linalgd
