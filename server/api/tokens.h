// The bearer tokens that may call the server, and their tenants, from a file that it follows.
// Thread-safe. No token, known or not, ever goes into a log or an error.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "core/status.h"
#include "core/timer.h"
#include "server/api/token_file.h"
#include "server/engine/engine.h"

namespace grpc {
class ServerContextBase;
}  // namespace grpc

namespace linalgd {

// Each status is OK, or the refusal: BAD_TOKEN or NOT_ADMIN.
struct Rights {
  absl::Status use;
  absl::Status manage;  // To list and delete tensors, and to list and cancel jobs.
  std::shared_ptr<const Caller> caller;
};

class Tokens {
 public:
  // With no file, every caller has all the rights of the default tenant. Fails, naming the line, on
  // a bad file. It sets the tenants of the engine, which outlives it.
  static absl::StatusOr<std::unique_ptr<Tokens>> Open(const std::string& file, Engine& engine);

  // Its time does not depend on how much of a token matches.
  Rights RightsOf(const grpc::ServerContextBase& call) const;
  // It changes whenever those may have.
  int64_t version() const { return version_; }

 private:
  Tokens(std::string file, Engine& engine) : file_(std::move(file)), engine_(engine) {}
  absl::StatusOr<TokenFile> Read() const;
  absl::StatusOr<TokenFile::Token> TokenOf(const grpc::ServerContextBase& call) const;
  void Adopt(TokenFile contents);
  void Reload();

  const std::string file_;
  Engine& engine_;
  mutable std::mutex mutex_;
  TokenFile contents_;
  std::atomic<int64_t> version_{0};
  absl::Status last_read_;
  std::optional<PeriodicTask> reloader_;
};

}  // namespace linalgd
