// Flattens a request's graph into a job, and carries the job's result back to the handles.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "client/cpp/expression.h"

namespace linalgd::sdk {

// A handle that the job names by id, as it then was.
struct HandleUse {
  HandleRef handle;
  std::string id;
  bool restorable = false;
  uint64_t times_kept = 0;
};

struct KeptHandle {
  HandleRef handle;
  // Its place in Job::returns, if its bytes come back to replace a recipe that has grown too long.
  std::optional<size_t> fetched;
  // For an append to a handle: the new rows, or the place in Job::returns where they come back.
  std::optional<Handle> parent;
  std::variant<Tensor, size_t> rows;
};

struct Lowered {
  Job job;
  std::vector<HandleUse> by_id;
  std::vector<HandleRef> by_name;
  std::vector<KeptHandle> kept;  // One for each of Job::keeps.
  // For each of Job::steps, its place among the caller's. The steps of recipes have none.
  std::vector<std::optional<int>> caller_steps;
};

// The handles in `restore` are sent or computed instead of being named by id.
Lowered Lower(const Request& request, const std::set<HandleRef>& restore, bool keep_restored);

// Gives the kept and named handles their ids, and leaves in `result` only what the request asked
// for.
void Absorb(const Request& request, const Lowered& lowered, const std::string& route,
            Result& result);

// Makes the error's step, in its text too, the caller's own.
void RenumberStep(const Lowered& lowered, Error& error);

// From now on the handle restores its tensor from these bytes.
void ReplaceSource(HandleState& handle, Tensor bytes);

}  // namespace linalgd::sdk
