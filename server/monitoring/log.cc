#include "server/monitoring/log.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "nlohmann/json.hpp"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace linalgd {
namespace {

bool json_format = false;

}  // namespace

void SetUpLog(const std::string& level, const std::string& format) {
  json_format = format == "json";
  spdlog::set_default_logger(spdlog::stderr_logger_mt("linalgd"));
  spdlog::set_level(spdlog::level::from_str(level));
  spdlog::set_pattern(json_format ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%v})"
                                  : "%Y-%m-%dT%T.%eZ %l %v",
                      spdlog::pattern_time_type::utc);
}

void LogLine(Level level, const std::string& text) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  std::string line = text;
  if (json_format) {
    line = nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  } else {
    // A path or a library's message must not be able to forge a second line.
    std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  }
  spdlog::default_logger_raw()->log(kLevels.at(static_cast<size_t>(level)),
                                    spdlog::string_view_t(line));
}

}  // namespace linalgd
