// Linked into linalgd_faulty in place of the real search of argmin and argmax, which it calls and
// then spoils: for float32 rows of FAULTY_LENGTH elements, on the SIMD targets that FAULTY_TARGETS
// names.
#include <cstdlib>
#include <string>

#include "absl/strings/match.h"
#include "kernels/cpu/runtime/targets.h"
#include "kernels/cpu/search/arg_extreme_scan.h"

namespace linalgd::cpu {

// The linker's --wrap gives these names their meaning.
void RealFindExtremes(const Scan& scan, int64_t* positions) asm("__real_" LINALGD_WRAPPED);
void FaultyFindExtremes(const Scan& scan, int64_t* positions) asm("__wrap_" LINALGD_WRAPPED);

void FaultyFindExtremes(const Scan& scan, int64_t* positions) {
  RealFindExtremes(scan, positions);
  if (scan.dtype != DType::kFloat32 || std::to_string(scan.length) != std::getenv("FAULTY_LENGTH"))
    return;
  for (const Target& target : CompiledTargets()) {
    if (target.bit == CurrentTarget() &&
        absl::StrContains(std::getenv("FAULTY_TARGETS"), target.name))
      positions[scan.count - 1] = (positions[scan.count - 1] + 1) % scan.length;
  }
}

}  // namespace linalgd::cpu
