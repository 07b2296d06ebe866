// Finds the runs of a plan's steps that a device can do in one pass over memory.
#pragma once

#include "kernels/device.h"
#include "server/engine/plan/plan.h"

namespace linalgd {

// The end of the longest such run from `first`, as Stream::EnqueueFused defines it. It has at least
// that step.
size_t FusedEnd(const Plan& plan, size_t first, const Device& device);

// Whether nothing needs the value after the steps before `end`.
bool IsTransient(const Plan& plan, size_t value, size_t end);

}  // namespace linalgd
