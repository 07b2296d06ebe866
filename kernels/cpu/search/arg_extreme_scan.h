// Finds the first extreme element of rows or of columns, on one thread.
//
// The order is that of signed integer keys as wide as the dtype, made so that the wanted
// element has the least: NaNs get the least key of all, and both zeros the same one.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/dtype.h"

namespace linalgd::cpu {

enum class Extreme : uint8_t { kMin, kMax };

// `count` independent searches, at most kMaxSearches, of `length` elements each. Both are at
// least 1.
struct Scan {
  DType dtype;
  Extreme extreme;
  const std::byte* data;
  int64_t count;
  int64_t length;
  // Elements from one member of a search to the next. With 1, the searches are rows, end to end.
  // With more they are neighbouring columns.
  int64_t stride;
};

inline constexpr int64_t kMaxSearches = 1024;

// Writes `count` positions.
void FindExtremes(const Scan& scan, int64_t* positions);

}  // namespace linalgd::cpu
