// Reads a certificate, a key or a list of tokens.
#pragma once

#include <cerrno>
#include <cstring>
#include <fstream>
#include <string>

#include "core/status.h"

namespace linalgd {

// BAD_REQUEST, naming the file and the cause, if it cannot be read or is over 1 MiB.
inline absl::StatusOr<std::string> ReadSmallFile(const std::string& path) {
  constexpr std::streamsize kMostBytes = 1 << 20;
  std::string text(kMostBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(text.data(), std::ssize(text));
  if (!file.eof()) {
    return Fail(Reason::kBadRequest, "cannot read ", path, ": ",
                file ? "it is over 1 MiB" : std::strerror(errno));
  }
  return text.substr(0, file.gcount());
}

}  // namespace linalgd
