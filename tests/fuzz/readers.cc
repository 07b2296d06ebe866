#include <cstdlib>
#include <iostream>

#include "absl/strings/ascii.h"
#include "server/api/token_file.h"
#include "tests/fuzz/targets.h"

namespace linalgd::test {
namespace {

void ReadTokenFile(std::string_view text) {
  constexpr int64_t kRoom = 1 << 30;
  const absl::StatusOr<TokenFile> file = ParseTokenFile(text, kRoom);
  if (!file.ok()) return Insist(absl::ascii_isdigit(file.status().message()[0]), "no line number");
  int64_t reserved = 0;
  for (const TenantSettings& tenant : file->tenants) {
    Insist(IsTenantName(tenant.name) && tenant.weight > 0, "a tenant that cannot be");
    reserved += tenant.store_bytes.value_or(0);
  }
  Insist(reserved >= 0 && reserved <= kRoom, "reserves beyond the store");
}

std::vector<std::string> TokenFileSeeds() {
  return {"a admin\nb name=x weight=3 store=512MiB disk=2GB # x\r\nc NAME=x\nd name=y store=1k\n"};
}

}  // namespace

FuzzTarget TokenFileTarget() { return {"tokens", ReadTokenFile, TokenFileSeeds}; }

void Insist(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "finding: " << what << "\n";
  std::abort();
}

}  // namespace linalgd::test
