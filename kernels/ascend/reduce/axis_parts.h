// A few long reductions would keep few cores busy. So their axis is cut into parts, which are
// reduced first, and the parts' results after them. A plain value.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/ops/op.h"

namespace linalgd::ascend {

class AxisParts {
 public:
  // The vector cores of the largest chip. The card's own number would make a sum's bits differ from
  // one card to another.
  static constexpr int64_t kCores = 48;

  // `units` is the work uncut, and `wanted` the number of parts that would occupy every core.
  AxisParts(const AxisSplit& whole, int64_t units, int64_t wanted, int64_t least_length)
      : whole_(whole) {
    constexpr int64_t kLongestUncut = 4096;
    if (units < kCores && whole.length > kLongestUncut)
      equal_ = std::min(wanted, whole.length / least_length);
  }

  bool cut() const { return equal_ > 1; }
  int64_t length() const { return whole_.length / equal_; }
  // The shape of the parts' results. What is left after the equal parts is one more.
  AxisSplit results() const { return {whole_.outer, equal_ + (left() > 0 ? 1 : 0), whole_.inner}; }
  int64_t result_count() const { return whole_.outer * results().length * whole_.inner; }

  // Calls visit(shape, first element, first result) for each run of parts of one length.
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    const int64_t inner = whole_.inner;
    for (int64_t i = 0; i < whole_.outer; ++i) {
      const int64_t element = i * whole_.length * inner;
      const int64_t result = i * results().length * inner;
      visit(AxisSplit{equal_, length(), inner}, element, result);
      if (left() > 0)
        visit(AxisSplit{1, left(), inner}, element + equal_ * length() * inner,
              result + equal_ * inner);
    }
  }

 private:
  int64_t left() const { return whole_.length % equal_; }

  const AxisSplit whole_;
  int64_t equal_ = 1;
};

}  // namespace linalgd::ascend
