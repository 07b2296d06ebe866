#include "server/api/tokens.h"

#include <openssl/crypto.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/small_file.h"
#include "core/trace.h"
#include "grpcpp/server_context.h"
#include "server/monitoring/log.h"

namespace linalgd {
namespace {

std::optional<absl::string_view> HeaderOf(const grpc::ServerContextBase& call, const char* name) {
  const auto header = call.client_metadata().find(name);
  if (header == call.client_metadata().end()) return std::nullopt;
  return absl::string_view(header->second.data(), header->second.size());
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tokens>> Tokens::Open(const std::string& file, Engine& engine) {
  std::unique_ptr<Tokens> self(new Tokens(file, engine));
  if (file.empty()) return self;
  LINALGD_ASSIGN_OR_RETURN(TokenFile contents, self->Read());
  self->Adopt(std::move(contents));
  self->reloader_.emplace(std::chrono::seconds(1), [tokens = self.get()] { tokens->Reload(); });
  return self;
}

absl::StatusOr<TokenFile> Tokens::Read() const {
  const absl::StatusOr<std::string> text = ReadSmallFile(file_);
  LINALGD_RETURN_IF_ERROR(InContext(text.status(), "--token-file"));
  absl::StatusOr<TokenFile> contents = ParseTokenFile(*text, engine_.store().RoomForReserves());
  if (!contents.ok())
    return Fail(Reason::kBadRequest, "--token-file ", file_, ":", contents.status().message());
  if (!contents->tokens.empty()) return contents;
  return Fail(Reason::kBadRequest, "--token-file ", file_,
              " has no token; expected one on each line");
}

// The limits first, so that no new token is ever without them.
void Tokens::Adopt(TokenFile contents) {
  engine_.ConfigureTenants(contents.tenants);
  const std::lock_guard lock(mutex_);
  contents_ = std::move(contents);
  ++version_;
}

void Tokens::Reload() {
  absl::StatusOr<TokenFile> contents = Read();
  if (!contents.ok() && contents.status() != last_read_) {
    Log(Level::kWarn, "keeping the old tokens: ", contents.status().message());
  }
  last_read_ = contents.status();
  // Only this thread writes them, so it may read them without the lock.
  if (!contents.ok() || *contents == contents_) return;
  Adopt(*std::move(contents));
  Log(Level::kInfo, "reloaded --token-file: ", contents_.tokens.size(), " tokens");
}

Rights Tokens::RightsOf(const grpc::ServerContextBase& call) const {
  static const absl::Status kNotAdmin =
      Fail(Reason::kNotAdmin,
           "the token is not an admin's and has no name; only those may list or delete tensors, "
           "write durable ones, or list or cancel jobs");
  const auto caller = std::make_shared<Caller>();
  caller->peer = call.peer();
  caller->trace_id = TraceIdOf(std::string(HeaderOf(call, "traceparent").value_or("")));
  const absl::StatusOr<TokenFile::Token> token = TokenOf(call);
  if (!token.ok()) return {token.status(), token.status(), caller};
  const bool named = token->tenant != kDefaultTenant;
  caller->tenant = &engine_.TenantNamed(token->tenant);
  caller->sees_all = token->admin && !named;
  if (!named && !token->admin && !file_.empty()) caller->may_write = kNotAdmin;
  return {absl::OkStatus(), caller->may_write, caller};
}

absl::StatusOr<TokenFile::Token> Tokens::TokenOf(const grpc::ServerContextBase& call) const {
  if (file_.empty()) return TokenFile::Token{.tenant = std::string(kDefaultTenant)};
  const std::optional<absl::string_view> header = HeaderOf(call, "authorization");
  if (!header) {
    return Fail(Reason::kBadToken,
                "the token is missing; expected the header 'authorization: Bearer TOKEN'");
  }
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(*header, kScheme)) {
    return Fail(Reason::kBadToken,
                "the authorization header has no bearer token; expected 'Bearer TOKEN'");
  }
  const absl::string_view given = absl::StripAsciiWhitespace(header->substr(kScheme.size()));
  const TokenDigest digest = DigestOf({given.data(), given.size()});
  const TokenFile::Token* found = nullptr;
  const std::lock_guard lock(mutex_);
  for (const TokenFile::Token& token : contents_.tokens) {
    if (CRYPTO_memcmp(token.digest.data(), digest.data(), digest.size()) == 0) found = &token;
  }
  if (found != nullptr) return *found;
  return Fail(Reason::kBadToken, "the token is wrong; expected one from the server's --token-file");
}

}  // namespace linalgd
