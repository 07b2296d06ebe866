// The streams to one of a client's addresses. Not thread-safe; the transport's lock guards it.
//
// It keeps one plain stream open, or for a DNS name one to each replica behind it. A proxy can
// route only whole streams, so each route that is in use has a stream of its own beside those.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "client/cpp/wire_stream.h"

namespace linalgd::sdk {

class Link {
 public:
  using Opener = std::function<std::unique_ptr<WireStream>(Replica&, const std::string& route)>;

  Link(Replica& replica, Opener open);

  Replica& replica() const { return *replica_; }
  const std::vector<std::unique_ptr<WireStream>>& streams() const { return streams_; }
  // Why the last stream was not accepted.
  const std::optional<Error>& refusal() const { return refusal_; }

  // Opens the plain streams that it lacks, and adds those that take jobs to `ready`.
  void Tend(Clock::time_point now, std::vector<WireStream*>& ready);
  // Its first stream is new enough that a job which prefers it should wait.
  bool IsConnecting(Clock::time_point now) const;
  // It may be about to find more of its name's replicas.
  bool IsSettling(Clock::time_point now) const { return now < settled_at_; }
  // Opens it if need be. Null if it has been slow to open, and a plain stream should serve.
  WireStream* RoutedStream(const std::string& route, Clock::time_point now);

  // Drops the streams that have ended. True if one was never accepted.
  bool Reap();
  void RetireIdle(Clock::time_point now);
  void AbandonIfIgnored(Clock::time_point now);

 private:
  void Discover(Clock::time_point now);

  Replica* replica_;
  Opener open_;
  bool is_name_;
  std::vector<std::unique_ptr<WireStream>> streams_;
  Clock::time_point next_try_;
  Clock::time_point next_routed_try_;
  std::optional<Error> refusal_;

  // gRPC gives each new stream to the name's next replica. So a round of discovery opens streams
  // until one comes to a replica for the second time, and closes those that it has already.
  WireStream* probe_ = nullptr;
  std::set<std::string> round_;
  Clock::time_point next_round_;
  Clock::duration round_gap_{};
  int64_t serving_ = 0;   // Streams that took jobs at the last look,
  int64_t expected_ = 0;  // and how many there were before one left.
  Clock::time_point settled_at_;
};

}  // namespace linalgd::sdk
