// Turns the values that a finished job keeps into resident tensors.
#pragma once

#include <map>
#include <span>

#include "server/engine/plan/plan.h"

namespace linalgd {

// `bytes` has each kept value's, and `blocks` each kept append's, by its place in Plan::values. It
// hashes them, stores all or none, fills Plan::to_write, and describes each of Plan::keeps.
absl::StatusOr<std::vector<ResidentInfo>> KeepValues(
    const Plan& plan, std::span<const Bytes> bytes,
    const std::map<size_t, std::shared_ptr<Block>>& blocks, Store& store);

}  // namespace linalgd
