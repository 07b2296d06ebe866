// Reads the text of --token-file. No token ever goes into an error, nor does any other word of the
// file that might be one.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/tenants.h"

namespace linalgd {

// Digests have one length, so comparing them tells nothing of a token's.
using TokenDigest = std::array<unsigned char, 32>;
TokenDigest DigestOf(std::string_view token);

struct TokenFile {
  struct Token {
    bool operator==(const Token&) const = default;

    TokenDigest digest;
    bool admin = false;
    std::string tenant;
  };

  bool operator==(const TokenFile&) const = default;

  std::vector<Token> tokens;
  std::vector<TenantSettings> tenants;  // Those that have a token.
};

// A failure's text begins with the number of the line at fault. The tenants' reserves may add up to
// `room_for_reserves`.
absl::StatusOr<TokenFile> ParseTokenFile(std::string_view text, int64_t room_for_reserves);

}  // namespace linalgd
