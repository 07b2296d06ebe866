// The part of planning that estimates a job's time from its arithmetic and its memory traffic. The
// estimate only sorts jobs into short and long and sizes their batches: tenants are charged for the
// time that is measured.
#pragma once

#include "server/engine/plan/plan.h"

namespace linalgd {

// Fills in Plan::own_time and Plan::shared_time. The plan's memory has been placed.
void EstimateTime(Plan& plan);

// That of reading or writing this many bytes.
constexpr Seconds TrafficTime(double bytes) { return Seconds(bytes / 10e9); }

}  // namespace linalgd
