// The part of planning that places a job's outputs and counts its bytes.
#pragma once

#include "server/engine/plan/plan.h"

namespace linalgd {

// Fills in the slots, the footprint and the reply's size. TOO_LARGE if the job could never fit.
absl::Status PlanMemory(Plan& plan, Encoding encoding, const Store& store,
                        const PlanLimits& limits);

// What a job holds before it can be planned. It fails as planning would on the inputs' sizes.
absl::StatusOr<int64_t> UnplannedFootprint(const Job& job, int64_t max_job_bytes);

}  // namespace linalgd
