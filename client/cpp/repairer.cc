#include "client/cpp/repairer.h"

#include <algorithm>
#include <utility>

namespace linalgd::sdk {

struct Repairer::Call {
  Request request;
  Clock::time_point deadline;
  Transport::Done done;
  // It only grows, so a call ends even if each replica that it reaches lacks something else.
  std::set<HandleRef> restore;
  std::set<std::string> claims;
  Lowered attempt;
  int waits = 0;
  bool keep_restored = true;
  std::shared_ptr<Affinity> affinity;
};

void Repairer::Run(Request request, Clock::time_point deadline, Transport::Done done) {
  // An earlier run of the same builder may have replaced their sources.
  for (size_t i = 0; i < request.keeps.size(); ++i) {
    HandleState& handle = *Access::State(request.keeps[i]);
    const std::lock_guard lock(handle.mutex);
    handle.facts.source = request.kept_values[i];
    handle.facts.growth = nullptr;
  }
  const auto call = std::make_shared<Call>(Call{std::move(request), deadline, std::move(done)});
  if (std::string route = affinity_ ? RouteOf(call->request) : ""; !route.empty())
    call->affinity = std::make_shared<Affinity>(Affinity{std::move(route)});
  Attempt(call, {});
}

void Repairer::Attempt(const CallRef& call, Clock::duration delay) {
  call->attempt = Lower(call->request, call->restore, call->keep_restored);
  Job& job = call->attempt.job;
  const bool fits = job.steps.size() <= kMaxSteps && job.inputs.size() <= kMaxInputs;
  if (!fits && FetchOneRecipe(call)) return;
  job.deadline = call->deadline;
  job.priority = call->request.priority;
  job.traceparent = call->request.traceparent;
  for (const HandleUse& use : call->attempt.by_id) {
    if (call->affinity && !use.restorable) call->affinity->unrestorable.push_back(use.id);
  }
  transport_.Send(std::move(job), delay, call->affinity,
                  [this, call](Outcome outcome) { Answered(call, std::move(outcome)); });
}

// When recipes do not fit beside the caller's own steps, one is run alone for its bytes.
bool Repairer::FetchOneRecipe(const CallRef& call) {
  for (const HandleRef& handle : call->restore) {
    const HandleFacts facts = handle->Read();
    if (!facts.source || std::holds_alternative<Tensor>(facts.source->value)) continue;
    ReleaseClaims(*call);
    Run({.returns = {*facts.source},
         .recipe = facts,
         .priority = call->request.priority,
         .traceparent = call->request.traceparent},
        call->deadline, [this, call, handle](Outcome outcome) {
          auto* result = std::get_if<Result>(&outcome);
          if (result == nullptr) return call->done(std::move(outcome));
          ReplaceSource(*handle, std::move(result->tensors.front()));
          Attempt(call, {});
        });
    return true;
  }
  return false;
}

void Repairer::Answered(const CallRef& call, Outcome outcome) {
  auto* error = std::get_if<Error>(&outcome);
  if (error == nullptr)
    Absorb(call->request, call->attempt, call->affinity ? call->affinity->route : "",
           std::get<Result>(outcome));
  if (error != nullptr) RenumberStep(call->attempt, *error);
  ReleaseClaims(*call);
  if (error != nullptr && !error->missing.empty()) return Repair(call, std::move(*error));
  // It may be the repairs that made the job too large.
  if (error != nullptr && error->reason == Reason::kTooLarge && !call->restore.empty()) {
    if (FetchOneRecipe(call)) return;
    if (std::exchange(call->keep_restored, false)) return Attempt(call, {});
  }
  call->done(std::move(outcome));
}

void Repairer::Repair(const CallRef& call, Error missing) {
  std::vector<HandleUse> lacking;
  std::set<std::string> ids;
  for (const HandleUse& use : call->attempt.by_id) {
    if (!use.restorable || std::ranges::count(missing.missing, use.id) == 0) continue;
    lacking.push_back(use);
    ids.insert(use.id);
  }
  if (ids.empty() || ids.size() < missing.missing.size()) return call->done(std::move(missing));

  // Another call's repair may have finished since this attempt was sent.
  const auto kept_since = [](const HandleUse& use) {
    return use.handle->Read().times_kept != use.times_kept;
  };
  if (std::ranges::all_of(lacking, kept_since)) return Attempt(call, {});

  std::unique_lock lock(mutex_);
  const bool free =
      std::ranges::none_of(ids, [&](const auto& id) { return claimed_ids_.contains(id); });
  if (free) claimed_ids_.insert(ids.begin(), ids.end());
  lock.unlock();
  if (!free) return Attempt(call, Backoff(++call->waits));
  call->claims = std::move(ids);
  for (const HandleUse& use : lacking) call->restore.insert(use.handle);
  Attempt(call, {});
}

void Repairer::ReleaseClaims(Call& call) {
  if (call.claims.empty()) return;
  const std::lock_guard lock(mutex_);
  for (const std::string& id : std::exchange(call.claims, {})) claimed_ids_.erase(id);
}

}  // namespace linalgd::sdk
