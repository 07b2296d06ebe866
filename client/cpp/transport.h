// Gets jobs to some replica and their answers back: balancing, retries, deadlines and a bound on
// what is in flight. Thread-safe. One thread of its own drives every stream and runs the callbacks.
#pragma once

#include <functional>
#include <memory>

#include "client/cpp/affinity.h"
#include "client/cpp/replicas.h"
#include "linalgd/client.h"

namespace linalgd::sdk {

// The pause before a retry, for `attempt` from 1: it doubles up to a cap, with jitter.
Clock::duration Backoff(int attempt);

class Transport {
 public:
  using Done = std::function<void(Outcome)>;

  // The arguments outlive it.
  Transport(Replicas& replicas, const ClientOptions& options);
  ~Transport();

  // Sends the job after `delay`. `done` runs once, with no lock held; by then nothing refers to the
  // job's bytes. Blocks while too much is in flight, except in a callback. With no affinity,
  // replicas take turns.
  void Send(Job job, Clock::duration delay, std::shared_ptr<Affinity> affinity, Done done);

  // Fails the jobs in flight, and any sent later, with CANCELLED.
  void Close();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace linalgd::sdk
