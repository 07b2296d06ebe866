// What --json prints: one line of JSON for each command.
#pragma once

#include <string>
#include <vector>

#include "client/cli/bench.h"
#include "core/activity.h"
#include "core/server_info.h"

namespace linalgd::cli {

// `names` has one entry for each of the result's tensors.
std::string ToJson(const Result& result, const std::vector<std::string>& names, bool with_values);
std::string ToJson(const ResidentInfo& tensor);
std::string ToJson(const std::vector<ResidentInfo>& tensors);
std::string ToJson(const ServerInfo& info);
std::string ToJson(const std::vector<JobInfo>& jobs);
std::string ToJson(const Activity& activity);
std::string ToJson(const BenchFigures& figures);

}  // namespace linalgd::cli
