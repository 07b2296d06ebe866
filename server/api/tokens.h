// The bearer tokens that may call the server, from a file that it follows. Thread-safe. No token,
// known or not, ever goes into a log or an error.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/status.h"
#include "core/timer.h"

namespace grpc {
class ServerContextBase;
}  // namespace grpc

namespace linalgd {

// Each is OK, or the refusal: BAD_TOKEN or NOT_ADMIN.
struct Rights {
  absl::Status use;
  absl::Status admin;
};

class Tokens {
 public:
  // With no file, every caller has every right. Fails, naming the line, on a bad file.
  static absl::StatusOr<std::unique_ptr<Tokens>> Open(const std::string& file);

  // Its time does not depend on how much of a token matches.
  Rights RightsOf(const grpc::ServerContextBase& call) const;

 private:
  struct Token {
    std::array<unsigned char, 32> digest;
    bool admin;

    bool operator==(const Token&) const = default;
  };

  explicit Tokens(std::string file) : file_(std::move(file)) {}
  absl::StatusOr<std::vector<Token>> Read() const;
  absl::StatusOr<bool> IsAdmin(const grpc::ServerContextBase& call) const;
  void Reload();

  const std::string file_;
  mutable std::mutex mutex_;
  std::vector<Token> tokens_;
  absl::Status last_read_;
  std::optional<PeriodicTask> reloader_;
};

}  // namespace linalgd
