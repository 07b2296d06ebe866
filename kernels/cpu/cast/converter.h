// Any cast, of dense values, on one thread. Every kernel that changes a dtype does it here.
// Immutable, so threads may share one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kernels/cpu/cast/rounding.h"
#include "kernels/cpu/cast/widening.h"

namespace linalgd::cpu {

class Converter {
 public:
  explicit Converter(const Cast& cast);

  // `count` is of values, so it is even for the 4-bit floats. The arrays do not overlap.
  void operator()(const void* from, void* to, int64_t count) const;

  // `from` itself if the cast changes nothing; else `buffer`, filled.
  template <typename T>
  const T* Read(const std::byte* from, T* buffer, int64_t count) const {
    if (copies_) return reinterpret_cast<const T*>(from);
    (*this)(from, buffer, count);
    return buffer;
  }

 private:
  void ToDoubles(const std::byte* from, double* values, uint64_t* words, int64_t count) const;
  void ToWords(const std::byte* from, uint64_t* words, int64_t count) const;

  const Cast cast_;
  const bool copies_;
  const Conversion direct_;
  Conversion widen_ = nullptr;  // To doubles from a float, and to 64 bits from an integer.
  Conversion truncate_ = nullptr;
  std::vector<double> values_;  // Of each code of a tiny float.
  std::optional<FloatTarget> target_;
};

// The bytes that `count` values take.
inline int64_t BytesOfValues(DType dtype, int64_t count) {
  return count / ValuesPerElement(dtype) * ElementBytes(dtype);
}

}  // namespace linalgd::cpu
