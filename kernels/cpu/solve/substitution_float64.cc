// Each dtype has a file of its own, since these are the slowest of all to compile.
#include "kernels/cpu/solve/substitution.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/solve/substitution_float64.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/solve/substitution-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

absl::Status SubstituteFloat64(std::span<const TriangleLayout> phases, const double* a,
                               std::span<const RhsColumns<double>> rhs, const Executor& executor) {
  return SubstituteAny(phases, a, rhs, executor);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(SubstituteFloat64);

absl::Status Substitute(std::span<const TriangleLayout> phases, const double* a,
                        std::span<const RhsColumns<double>> rhs, const Executor& executor) {
  return LINALGD_DISPATCH(SubstituteFloat64)(phases, a, rhs, executor);
}

}  // namespace linalgd::cpu
#endif
