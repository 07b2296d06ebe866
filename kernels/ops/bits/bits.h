// Counts of each integer's bits, and the constants that turn a division into a multiplication.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "kernels/ops/op.h"

namespace linalgd {

// For uint32_t or uint64_t, and any divisor but 0.
template <typename T>
struct DivisionMagic {
  using Wide = std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>;
  static constexpr int kBits = 8 * sizeof(T);

  explicit DivisionMagic(T divisor)
      : shift(std::bit_width(divisor - 1)),
        magic(static_cast<T>((((Wide{1} << shift) - divisor) << kBits) / divisor + 1)) {}

  // The sum needs one bit more than T has.
  T Divide(T x) const { return static_cast<T>(((Wide{x} * magic >> kBits) + x) >> shift); }

  T shift;
  T magic;
};

// OK if division_magic takes this element of its input.
absl::Status CheckMagicDivisor(uint64_t divisor, int bits, int64_t position);

}  // namespace linalgd
