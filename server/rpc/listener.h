// Accepts connections and hands them to gRPC. Before 1.54.3, gRPC's own listener stops for good the
// first time that the process runs out of descriptors.
//
// Connections are given descriptors above a reserve, so however many there are, the probes, the
// token file and the certificates still get theirs.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "core/address.h"
#include "core/status.h"

namespace linalgd {

// How many connections there is room for under a limit on descriptors.
int64_t ConnectionsWithin(int64_t descriptor_limit);

class Listener {
 public:
  // Takes ownership of a connection's descriptor. It runs on the listener's thread.
  using Accept = std::function<void(int listening, int connection)>;

  // Fails, naming the cause, if it cannot listen there.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(const Address& address);
  // Stops accepting, and removes a socket file.
  ~Listener();

  // Call it once. A connection beyond `max_connections` is closed at once.
  void Start(int64_t max_connections, Accept accept);

  const std::string& address() const { return address_; }  // With the port that was picked.
  // False once it has met an error that it cannot get over. Thread-safe.
  bool alive() const { return alive_; }

 private:
  Listener() = default;

  absl::Status BindTo(const HostPort& address);
  absl::Status BindTo(const UnixSocket& address);
  void Run(int64_t max_connections, const Accept& accept);

  std::vector<int> sockets_;
  std::string address_;
  std::string socket_file_;
  std::atomic<bool> alive_{true};
  std::atomic<bool> stopping_{false};
  std::jthread thread_;
};

}  // namespace linalgd
