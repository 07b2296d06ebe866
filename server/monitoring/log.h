// The server's log: one line for each event, on standard error. Thread-safe once set up. This
// header keeps spdlog out of every other file, where it would add seconds of compilation each.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"

namespace linalgd {

enum class Level : uint8_t { kDebug, kInfo, kWarn, kError };

// `level` and `format` are values of --log-level and --log-format.
void SetUpLog(const std::string& level, const std::string& format);

// In text each is name=value after the message, and in JSON a member beside it.
using LogFields = std::vector<std::pair<const char*, std::variant<std::string, int64_t, double>>>;

void LogLine(Level level, const std::string& text, const LogFields& fields = {});

// Whether a line of that level would be written, and without waiting for whoever reads the log.
bool CanLogAtOnce(Level level);

template <typename... Pieces>
void Log(Level level, const Pieces&... pieces) {
  LogLine(level, absl::StrCat(pieces...));
}

}  // namespace linalgd
