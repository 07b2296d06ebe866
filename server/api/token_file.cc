#include "server/api/token_file.h"

#include <openssl/sha.h>

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "server/api/parse_size.h"

namespace linalgd {
namespace {

constexpr int kMaxWeight = 1000;
constexpr const char* kForm =
    "; expected TOKEN [admin] [name=NAME] [weight=N] [store=SIZE] [disk=SIZE]";

using Words = std::vector<absl::string_view>;

template <typename... Pieces>
absl::Status Fault(const Pieces&... pieces) {
  return Fail(Reason::kBadRequest, "the line ", pieces...);
}

struct Line {
  bool admin = false;
  std::string name{kDefaultTenant};
  std::map<std::string, int64_t> amounts;  // By option: weight, store and disk.
};

absl::Status ReadOption(const std::string& option, const std::string& value, Line& line) {
  if (option == "name") {
    line.name = value;
    if (absl::EqualsIgnoreCase(value, std::string(kDefaultTenant)))
      return Fault("has name=default; expected no name for the default tenant's tokens");
    if (IsTenantName(value)) return absl::OkStatus();
    return Fault("has a bad name; expected 1 to ", kMaxTenantNameBytes,
                 " letters, digits, '-', '_' and '.', starting with a letter or a digit");
  }
  int64_t& amount = line.amounts[option];
  if (option == "weight") {
    if (absl::SimpleAtoi(value, &amount) && amount >= 1 && amount <= kMaxWeight)
      return absl::OkStatus();
    return Fault("has a bad weight; expected a whole number from 1 to ", kMaxWeight);
  }
  amount = ParseSize(value).value_or(-1);
  return amount >= 0
             ? absl::OkStatus()
             : Fault("has a bad ", option, "; expected a size such as 512MiB, with no space");
}

absl::StatusOr<Line> ReadLine(const Words& words) {
  static constexpr std::array kOptions = {"name=", "weight=", "store=", "disk="};
  const auto is_option = [](absl::string_view word) {
    return std::ranges::any_of(
        kOptions, [&](const char* option) { return absl::StartsWithIgnoreCase(word, option); });
  };
  if (!std::ranges::all_of(words[0], absl::ascii_isgraph))
    return Fault("is not printable ASCII", kForm);
  if (words[0].find_first_of("\"',;|") != absl::string_view::npos)
    return Fault("has a quote, comma, semicolon or bar", kForm);
  // A line whose token has been left out would make an easily guessed one.
  if (is_option(words[0])) return Fault("starts with an option", kForm);
  Line line;
  std::set<std::string> seen;
  for (size_t i = 1; i < words.size(); ++i) {
    const size_t equals = words[i].find('=');
    const std::string option = absl::AsciiStrToLower(words[i].substr(0, equals));
    const bool admin = absl::EqualsIgnoreCase(words[i], "admin");
    if (!admin && !is_option(words[i]))
      return Fault("has another word after the token: word ", i + 1, " is no option", kForm);
    if (!seen.insert(option).second)
      return Fault("has ", option, " twice; expected each option once");
    line.admin |= admin;
    if (!admin)
      LINALGD_RETURN_IF_ERROR(ReadOption(option, std::string(words[i].substr(equals + 1)), line));
  }
  return line;
}

// Gathers the lines, and checks them against each other.
class TokenFileReader {
 public:
  explicit TokenFileReader(int64_t room_for_reserves) : room_(room_for_reserves) {}

  absl::Status Add(absl::string_view text) {
    Words words = absl::StrSplit(text, absl::ByAnyChar(" \t"), absl::SkipEmpty());
    // A comment must not swallow lines that end in a bare carriage return.
    if (absl::StrContains(text, '\r')) return Fault("has a carriage return inside it", kForm);
    words.erase(std::ranges::find(words, '#', &absl::string_view::front), words.end());
    if (words.empty()) return absl::OkStatus();
    LINALGD_ASSIGN_OR_RETURN(const Line line, ReadLine(words));
    const TokenDigest digest = DigestOf({words[0].data(), words[0].size()});
    TokenFile::Token& token =
        tokens_.try_emplace(digest, TokenFile::Token{digest, false, line.name}).first->second;
    if (token.tenant != line.name)
      return Fault("repeats another tenant's token; expected one tenant for each");
    token.admin |= line.admin;
    return AddToTenant(line);
  }

  TokenFile Finish() const {
    TokenFile file;
    for (const auto& [digest, token] : tokens_) file.tokens.push_back(token);
    for (const auto& [folded, tenant] : tenants_) {
      const auto amount = [&](const char* option) {
        return tenant.amounts.contains(option) ? std::optional(tenant.amounts.at(option))
                                               : std::nullopt;
      };
      file.tenants.push_back({tenant.name, static_cast<int>(amount("weight").value_or(1)),
                              amount("store"), amount("disk")});
    }
    return file;
  }

 private:
  absl::Status AddToTenant(const Line& line) {
    Line& tenant = tenants_.try_emplace(absl::AsciiStrToLower(line.name), Line{.name = line.name})
                       .first->second;
    if (tenant.name != line.name)
      return Fault(
          "has a name that differs from an earlier one only in letter case; expected one spelling");
    for (const auto& [option, amount] : line.amounts) {
      const auto [known, added] = tenant.amounts.emplace(option, amount);
      if (known->second != amount)
        return Fault("gives its tenant another ", option,
                     " than an earlier line does; expected one");
      if (!added || option != "store") continue;
      if (amount > room_) {
        return Fault("reserves ", amount, " bytes, and the store has ", room_,
                     " left beside earlier reserves and preloaded tensors; raise --store-bytes");
      }
      room_ -= amount;
    }
    return absl::OkStatus();
  }

  int64_t room_;
  std::map<TokenDigest, TokenFile::Token> tokens_;
  std::map<std::string, Line> tenants_;  // By name in lower case, since each is a folder's too.
};

}  // namespace

TokenDigest DigestOf(std::string_view token) {
  TokenDigest digest;
  SHA256(reinterpret_cast<const unsigned char*>(token.data()), token.size(), digest.data());
  return digest;
}

absl::StatusOr<TokenFile> ParseTokenFile(std::string_view text, int64_t room_for_reserves) {
  TokenFileReader reader(room_for_reserves);
  int number = 0;
  for (const absl::string_view line :
       absl::StrSplit(absl::StripPrefix({text.data(), text.size()}, "\xEF\xBB\xBF"), '\n'))
    LINALGD_RETURN_IF_ERROR(
        InContext(reader.Add(absl::StripAsciiWhitespace(line)), absl::StrCat(++number)));
  return reader.Finish();
}

}  // namespace linalgd
