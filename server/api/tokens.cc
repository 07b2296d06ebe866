#include "server/api/tokens.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/small_file.h"
#include "grpcpp/server_context.h"
#include "server/monitoring/log.h"

namespace linalgd {
namespace {

// Digests have one length, so comparing them tells nothing of a token's.
std::array<unsigned char, 32> DigestOf(absl::string_view token) {
  std::array<unsigned char, 32> digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

// Null if the words are a token, and perhaps "admin".
const char* FindFault(const std::vector<absl::string_view>& words) {
  if (!std::ranges::all_of(words[0], absl::ascii_isgraph)) return "is not printable ASCII";
  if (words[0].find_first_of("\"',;|") != absl::string_view::npos) {
    return "has a quote, comma, semicolon or bar";
  }
  const bool known =
      words.size() == 1 || (words.size() == 2 && absl::EqualsIgnoreCase(words[1], "admin"));
  return known ? nullptr : "has another word after the token";
}

}  // namespace

absl::StatusOr<std::unique_ptr<Tokens>> Tokens::Open(const std::string& file) {
  std::unique_ptr<Tokens> self(new Tokens(file));
  if (file.empty()) return self;
  LINALGD_ASSIGN_OR_RETURN(self->tokens_, self->Read());
  self->reloader_.emplace(std::chrono::seconds(1), [tokens = self.get()] { tokens->Reload(); });
  return self;
}

absl::StatusOr<std::vector<Tokens::Token>> Tokens::Read() const {
  const absl::StatusOr<std::string> text = ReadSmallFile(file_);
  LINALGD_RETURN_IF_ERROR(InContext(text.status(), "--token-file"));
  std::vector<Token> tokens;
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix(*text, "\xEF\xBB\xBF"), '\n')) {
    ++number;
    std::vector<absl::string_view> words =
        absl::StrSplit(absl::StripAsciiWhitespace(line), absl::ByAnyChar(" \t"), absl::SkipEmpty());
    // A comment must not swallow lines that end in a bare carriage return.
    const bool one_line = !absl::StrContains(absl::StripAsciiWhitespace(line), '\r');
    words.erase(std::ranges::find(words, '#', &absl::string_view::front), words.end());
    if (words.empty() && one_line) continue;
    if (const char* fault = one_line ? FindFault(words) : "has a carriage return inside it") {
      return Fail(Reason::kBadRequest, "--token-file ", file_, ":", number, ": the line ", fault,
                  "; expected a token, which the word admin may follow");
    }
    tokens.push_back({DigestOf(words[0]), words.size() == 2});
  }
  if (tokens.empty()) {
    return Fail(Reason::kBadRequest, "--token-file ", file_,
                " has no token; expected one on each line");
  }
  return tokens;
}

void Tokens::Reload() {
  absl::StatusOr<std::vector<Token>> tokens = Read();
  if (!tokens.ok() && tokens.status() != last_read_) {
    Log(Level::kWarn, "keeping the old tokens: ", tokens.status().message());
  }
  last_read_ = tokens.status();
  // Only this thread writes them, so it may read them without the lock.
  if (!tokens.ok() || *tokens == tokens_) return;
  Log(Level::kInfo, "reloaded --token-file: ", tokens->size(), " tokens");
  const std::lock_guard lock(mutex_);
  tokens_ = *std::move(tokens);
}

Rights Tokens::RightsOf(const grpc::ServerContextBase& call) const {
  static const absl::Status kNotAdmin = Fail(
      Reason::kNotAdmin,
      "the token is not an admin's; only those may list or delete tensors, or write durable ones");
  const absl::StatusOr<bool> admin = IsAdmin(call);
  return {admin.status(), admin.value_or(true) ? admin.status() : kNotAdmin};
}

absl::StatusOr<bool> Tokens::IsAdmin(const grpc::ServerContextBase& call) const {
  if (file_.empty()) return true;
  const auto header = call.client_metadata().find("authorization");
  if (header == call.client_metadata().end()) {
    return Fail(Reason::kBadToken,
                "the token is missing; expected the header 'authorization: Bearer TOKEN'");
  }
  const absl::string_view value(header->second.data(), header->second.size());
  constexpr absl::string_view kScheme = "Bearer ";
  if (!absl::StartsWithIgnoreCase(value, kScheme)) {
    return Fail(Reason::kBadToken,
                "the authorization header has no bearer token; expected 'Bearer TOKEN'");
  }
  const auto digest = DigestOf(absl::StripAsciiWhitespace(value.substr(kScheme.size())));
  bool known = false;
  bool admin = false;
  const std::lock_guard lock(mutex_);
  for (const Token& token : tokens_) {
    const bool same = CRYPTO_memcmp(token.digest.data(), digest.data(), digest.size()) == 0;
    known |= same;
    admin |= same && token.admin;
  }
  if (!known)
    return Fail(Reason::kBadToken,
                "the token is wrong; expected one from the server's --token-file");
  return admin;
}

}  // namespace linalgd
