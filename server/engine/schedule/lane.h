// What the scheduling policy keeps: jobs that wait, and batches that have started. Plain values,
// guarded by the queue's lock.
#pragma once

#include <list>
#include <string>
#include <unordered_map>
#include <vector>

#include "server/engine/schedule/fair_share.h"
#include "server/engine/schedule/task.h"

namespace linalgd {

class Worker;

// Jobs that have one batch key, oldest first. It is never empty.
struct BatchQueue {
  std::string key;
  std::list<JobHandle> tasks;
};

// What waits of one tenant, priority and size class, for the accelerators or for the CPU.
struct Lane {
  using Queues = std::list<BatchQueue>;

  FairShare::Account* account = nullptr;
  Tenant* tenant = nullptr;
  Priority priority = Priority::kNormal;
  int size_class = 0;
  bool for_cpu = false;
  Queues queues;  // They take turns.
  std::unordered_map<std::string, Queues::iterator> by_key;
  std::list<Pass*> paused;
  // These tell light use from heavy.
  Clock::time_point last_empty;
  Clock::time_point rested_at;  // It moves on by a multiple of the time that the lane is given.
};

// Why nobody waits for a batch any more, from the weakest cause to the strongest.
enum class Abandonment : uint8_t { kNone, kTimedOut, kCancelled };

// A batch, from when it is taken until its worker comes back for another.
struct Pass {
  // Jobs of one lane in the batch. They pay their part of its time.
  struct Part {
    Lane* lane;
    size_t jobs;
  };

  Lane& lane() const { return *parts.front().lane; }

  int device = 0;
  std::vector<JobHandle> tasks;
  std::vector<Part> parts;
  Seconds estimate{};
  // While it reads a large input, which jobs with this key would read again. Otherwise empty.
  std::string shared_key;

  bool started_beside = false;  // When every stream was busy.
  bool paused = false;
  Abandonment woken_for = Abandonment::kNone;
  Clock::time_point since;  // When it last started or went on.
  Clock::time_point charged_until;
  Clock::time_point last_offer;  // When it last could have paused.
  Clock::duration run_time{};
  Worker* worker = nullptr;  // Set by the queue once it has started.
};

}  // namespace linalgd
