// Runs an inner loop on dense arrays of any arithmetic dtype. Immutable, so threads may share one.
#pragma once

#include <algorithm>
#include <array>

#include "kernels/cpu/cast/converter.h"
#include "kernels/cpu/elementwise/loops.h"

namespace linalgd::cpu {

// Computes in float32 for the 16-bit floats. It has over twice their bits, so rounding its result
// again gives the correctly rounded one.
class Arithmetic {
 public:
  Arithmetic(DType dtype, DType result)
      : dtype_(dtype),
        result_(result),
        working_(IsFloat(dtype) && ElementBytes(dtype) == 2 ? DType::kFloat32 : dtype),
        widen_({dtype, working_}),
        narrow_({working_, dtype}) {}

  DType working() const { return working_; }

  void Run(InnerLoop loop, const std::byte* a, const std::byte* b, std::byte* to,
           int64_t count) const {
    if (working_ == dtype_) return loop(a, b, to, count);
    // Short, so that the processor overlaps one piece's loads with the last one's arithmetic.
    constexpr int64_t kPiece = 256;
    alignas(64) std::array<std::array<std::byte, kPiece * sizeof(float)>, 2> wide;
    for (int64_t i = 0; i < count; i += kPiece) {
      const int64_t size = std::min(kPiece, count - i);
      widen_(a + 2 * i, wide[0].data(), size);
      if (b != a) widen_(b + 2 * i, wide[1].data(), size);
      const bool flags = result_ == DType::kBool;
      loop(wide[0].data(), wide[b != a ? 1 : 0].data(), flags ? to + i : wide[0].data(), size);
      if (!flags) narrow_(wide[0].data(), to + 2 * i, size);
    }
  }

 private:
  const DType dtype_;
  const DType result_;
  const DType working_;
  const Converter widen_;
  const Converter narrow_;
};

}  // namespace linalgd::cpu
