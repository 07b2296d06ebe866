// Runs the smallest jobs on the poller that received them, since waking a worker would take longer.
//
// Each poller's inline jobs wait in a list that no other thread sees, until the poller has handled
// the events that were ready, so that jobs which arrive together share a batch. Whoever is told
// that its job is inline must have Run called on the same thread, by deferring its call.
#pragma once

#include <utility>
#include <vector>

#include "server/engine/engine.h"

namespace linalgd {

class InlineJobs {
 public:
  struct Submitted {
    JobHandle job;  // Null if it was refused.
    bool is_inline;
  };

  // Engine::Submit. Off a poller, every job is queued.
  static Submitted Submit(Engine& engine, bool on_poller, absl::StatusOr<Job> job,
                          SubmitOptions options, Completion done) {
    const size_t before = waiting_.size();
    if (on_poller) options.inline_jobs = &waiting_;
    JobHandle handle = engine.Submit(std::move(job), options, std::move(done));
    return {std::move(handle), waiting_.size() > before};
  }

  // Runs all of this thread's, whichever calls they came from.
  static void Run(Engine& engine) { engine.RunInline(waiting_); }

 private:
  static inline thread_local std::vector<JobHandle> waiting_;
};

}  // namespace linalgd
