#include "server/api/parse_size.h"

#include "CLI/CLI.hpp"
#include "absl/strings/numbers.h"

namespace linalgd {

std::optional<int64_t> ParseSize(std::string text) {
  int64_t bytes = 0;
  try {
    if (CLI::AsSizeValue(/*kb_is_1000=*/true)(text).empty() && absl::SimpleAtoi(text, &bytes))
      return bytes;
  } catch (const CLI::ValidationError&) {
    return std::nullopt;  // Its own message would not name the flag.
  }
  return std::nullopt;
}

}  // namespace linalgd
