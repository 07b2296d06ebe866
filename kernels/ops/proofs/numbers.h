// Makes the probes' tensors and reads the answers, slowly and plainly. Throws Error if memory runs
// out.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "core/tensor.h"

namespace linalgd {

// An element's bits.
uint64_t BitsAt(const Tensor& tensor, int64_t position);
// A real value, exactly. Positions count values, which differ from elements in the 4-bit floats.
long double ValueAt(const Tensor& tensor, int64_t position);
uint64_t CodeAt(const Tensor& tensor, int64_t position);

Tensor FromBits(DType dtype, Shape shape, absl::FunctionRef<uint64_t(int64_t)> bits_at);
// For floats of 16 bits or more. It rounds to nearest.
Tensor FromValues(DType dtype, Shape shape, absl::FunctionRef<double(int64_t)> value_at);
// Floats from -1 to 1.
Tensor Noise(DType dtype, Shape shape, uint64_t seed);
// Any bits, with many of the dtype's zeros, extremes, subnormals, infinities and NaNs.
Tensor EdgeValues(DType dtype, Shape shape, uint64_t seed);

// A flat position as an index on each axis, and back. Axes that `shape` lacks, or in which it has
// size 1, are ignored, as in broadcasting.
Shape IndexOf(const Shape& shape, int64_t position);
int64_t PositionOf(const Shape& shape, const Shape& index);

// Equal, or both NaN.
bool SameCode(DType dtype, uint64_t a, uint64_t b);
// The spacing of a float dtype's values at 1.
long double Epsilon(DType dtype);

}  // namespace linalgd
