// The server's log: one line for each event, on standard error. Thread-safe once set up. This
// header keeps spdlog out of every other file, where it would add seconds of compilation each.
#pragma once

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"

namespace linalgd {

enum class Level : uint8_t { kDebug, kInfo, kWarn, kError };

// `level` and `format` are values of --log-level and --log-format.
void SetUpLog(const std::string& level, const std::string& format);

void LogLine(Level level, const std::string& text);

template <typename... Pieces>
void Log(Level level, const Pieces&... pieces) {
  LogLine(level, absl::StrCat(pieces...));
}

}  // namespace linalgd
