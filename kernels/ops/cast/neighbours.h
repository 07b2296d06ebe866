// What a cast must give, straight from its definition: find the value's two neighbours in the
// target, and let the mode pick one. It shares no arithmetic with the kernels.
#pragma once

#include <cstdint>

#include "kernels/ops/cast/cast.h"

namespace linalgd {

class Neighbours {
 public:
  Neighbours(long double value, DType target);

  uint64_t Pick(Rounding rounding, bool saturate) const;  // The result's code.

 private:
  bool TakesOuter(Rounding rounding, bool inner_is_odd) const;
  uint64_t PickInteger(Rounding rounding, bool saturate) const;
  uint64_t PickFloat(Rounding rounding, bool saturate) const;

  long double value_;
  DType target_;
  // The magnitudes at or below the value's, and next above, as if the exponent had no limit.
  long double inner_ = 0;
  long double outer_ = 0;
  uint64_t inner_rank_ = 0;
};

}  // namespace linalgd
