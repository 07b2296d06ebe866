// Makes and inspects small tensors for tests.
#pragma once

#include <cstdlib>
#include <cstring>
#include <limits>
#include <vector>

#include "core/elements.h"
#include "core/status.h"
#include "kernels/ops/values.h"

namespace linalgd::test {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kInf = std::numeric_limits<double>::infinity();

// Whether to run the long sweeps too.
inline bool FullRun() {
  const char* setting = std::getenv("LINALGD_TEST_FULL");
  return setting != nullptr && *setting == '1';
}

inline Tensor Blank(DType dtype, Shape shape) {
  return ValueOrThrow(AllocateTensor({dtype, std::move(shape)}));
}

inline void Set(const Tensor& tensor, int64_t position, double value) {
  const Number number =
      HoldsDoubles(tensor.spec.dtype) ? Number(value) : Number(static_cast<int64_t>(value));
  if (!SetNumber(tensor, position, number))
    throw Error(Reason::kBadDtype, "a test value does not fit");
}

// A long double holds every float64 and every 64-bit integer.
inline long double At(const Tensor& tensor, int64_t position) {
  return Reader(tensor).Value(position);
}

inline uint64_t BitsAt(const Tensor& tensor, int64_t position) {
  return Reader(tensor).Bits(position);
}

inline Tensor Make(DType dtype, Shape shape, const std::vector<double>& values) {
  Tensor tensor = Blank(dtype, std::move(shape));
  for (int64_t i = 0; i < tensor.spec.elements(); ++i) Set(tensor, i, values.at(i));
  return tensor;
}

inline Tensor Floats(const std::vector<double>& values) {
  return Make(DType::kFloat32, {std::ssize(values)}, values);
}

inline Tensor Filled(int64_t count, double value) { return Floats(std::vector(count, value)); }

inline std::vector<double> Values(const Tensor& tensor) {
  std::vector<double> values(tensor.spec.elements());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = static_cast<double>(At(tensor, i));
  return values;
}

inline bool SameBits(const Tensor& a, const Tensor& b) {
  return a.spec == b.spec && a.bytes.chars() == b.bytes.chars();
}

}  // namespace linalgd::test
