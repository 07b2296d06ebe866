// Lets only a few unary calls read their requests at once. Thread-safe.
//
// A request's size is unknown until all of it has come, and reading invites the client to send it.
// Many large ones at once would all be half received when gRPC ran out of room and reset them.
// While a call waits here, HTTP/2's flow control holds its request back at the client.
#pragma once

#include <deque>
#include <mutex>
#include <string>
#include <unordered_map>

#include "core/timer.h"
#include "server/rpc/call.h"

namespace linalgd {

class ReadGate {
 public:
  explicit ReadGate(int64_t slots);

  // Starts the call's read, now or when its turn comes. Connections take turns, and a slow or idle
  // one delays the others only for a while.
  void Read(Call& call, grpc::ByteBuffer* request);
  // Call it once that read has ended and its bytes are freed.
  void Leave(Call& call);

 private:
  struct Waiter {
    Call* call;
    grpc::ByteBuffer* request;
    Clock::time_point since;
  };

  void Admit(std::unique_lock<std::mutex> lock);

  const size_t slots_;
  std::mutex mutex_;
  std::unordered_map<Call*, Clock::time_point> reading_since_;
  std::unordered_map<std::string, std::deque<Waiter>> waiters_;  // By peer. None is empty.
  std::deque<std::string> turns_;                                // The keys of `waiters_`.
  PeriodicTask timer_;
};

}  // namespace linalgd
