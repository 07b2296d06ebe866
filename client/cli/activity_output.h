// Writes a server's jobs and tenants as tables for people.
#pragma once

#include <ostream>

#include "core/activity.h"

namespace linalgd::cli {

void WriteText(const std::vector<JobInfo>& jobs, std::ostream& out);

// One screen of `top`: what each tenant has used in the `interval` since `before`, and the first
// `most_jobs`.
void WriteTop(const Activity& now, const Activity& before, Seconds interval, size_t most_jobs,
              std::ostream& out);

}  // namespace linalgd::cli
