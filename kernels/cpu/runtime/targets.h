// The SIMD targets for which the kernels are compiled. Each thread has a current one, so a job can
// be run again on a narrower target while others keep the widest.
#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

namespace linalgd::cpu {

struct Target {
  std::string name;  // Such as "AVX2".
  int64_t bit = 0;   // Highway's, or 0 for the portable code.
  bool runs_here = false;
};

// All that this build has, widest first. The last is portable, and runs everywhere.
std::vector<Target> CompiledTargets();

// Makes a target, by its bit, this thread's current one.
void UseTarget(int64_t bit);
int64_t CurrentTarget();
size_t DispatchIndex();

}  // namespace linalgd::cpu

// The current target's build of a function that HWY_EXPORT has named.
#define LINALGD_DISPATCH(function)                               \
  (*HWY_DISPATCH_TABLE(                                          \
      function)[std::size(HWY_DISPATCH_TABLE(function)) == 1 ? 0 \
                                                             : ::linalgd::cpu::DispatchIndex()])
