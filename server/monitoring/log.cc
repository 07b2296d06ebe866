#include "server/monitoring/log.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "nlohmann/json.hpp"
#include "spdlog/sinks/stdout_sinks.h"
#include "spdlog/spdlog.h"

namespace linalgd {
namespace {

bool json_format = false;

std::string ToJson(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

spdlog::level::level_enum ToSpdlog(Level level) {
  constexpr std::array kLevels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                  spdlog::level::err};
  return kLevels.at(static_cast<size_t>(level));
}

}  // namespace

void SetUpLog(const std::string& level, const std::string& format) {
  json_format = format == "json";
  spdlog::set_default_logger(spdlog::stderr_logger_mt("linalgd"));
  spdlog::set_level(spdlog::level::from_str(level));
  spdlog::set_pattern(json_format ? R"({"time":"%Y-%m-%dT%T.%eZ","level":"%l","message":%v})"
                                  : "%Y-%m-%dT%T.%eZ %l %v",
                      spdlog::pattern_time_type::utc);
}

void LogLine(Level level, const std::string& text, const LogFields& fields) {
  std::string line = json_format ? ToJson(text) : text;
  for (const auto& [name, value] : fields) {
    const std::string* const words = std::get_if<std::string>(&value);
    const bool plain = !json_format && words != nullptr && !words->empty() &&
                       words->find_first_of(" \"=") == std::string::npos;
    absl::StrAppend(&line,
                    json_format ? absl::StrCat(",\"", name, "\":") : absl::StrCat(" ", name, "="),
                    plain ? *words : std::visit(ToJson, value));
  }
  // A path or a library's message must not be able to forge a second line.
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  spdlog::default_logger_raw()->log(ToSpdlog(level), spdlog::string_view_t(line));
}

bool CanLogAtOnce(Level level) {
  pollfd log{.fd = STDERR_FILENO, .events = POLLOUT};
  return spdlog::default_logger_raw()->should_log(ToSpdlog(level)) && poll(&log, 1, 0) == 1;
}

}  // namespace linalgd
