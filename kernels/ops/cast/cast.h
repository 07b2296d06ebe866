// cast: each value rounded once, from its exact value, to another real dtype.
#pragma once

#include <cstdint>

#include "kernels/ops/op.h"

namespace linalgd {

enum class Rounding : uint8_t { kNearestEven, kNearestAway, kFloor, kCeil, kTrunc, kOdd };

struct Cast {
  DType from;
  DType to;
  Rounding rounding = Rounding::kNearestEven;
  bool saturate = false;

  bool changes_nothing() const;
  bool operator==(const Cast&) const = default;
};

// `attributes` are complete.
Cast CastOf(const Attributes& attributes, DType from);

}  // namespace linalgd
