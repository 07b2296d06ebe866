// libFuzzer's entry points. FUZZ_TARGET names the target, and its seeds are written to FUZZ_CORPUS.

#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "tests/fuzz/targets.h"

namespace {

linalgd::test::FuzzTarget chosen{};

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* name = std::getenv("FUZZ_TARGET");
  for (const auto& target : linalgd::test::FuzzTargets()) {
    if (name != nullptr && std::string_view(name) == target.name) chosen = target;
  }
  linalgd::test::Insist(chosen.run != nullptr,
                        "FUZZ_TARGET is not a target; see scripts/fuzz --help");
  const char* corpus = std::getenv("FUZZ_CORPUS");
  if (corpus == nullptr) return 0;
  int number = 0;
  for (const std::string& seed : chosen.seeds()) {
    std::ofstream(std::string(corpus) + "/seed-" + std::to_string(++number), std::ios::binary)
        << seed;
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen.run({reinterpret_cast<const char*>(data), size});
  return 0;
}
