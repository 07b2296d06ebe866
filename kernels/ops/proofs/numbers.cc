#include "kernels/ops/proofs/numbers.h"

#include <array>
#include <cmath>
#include <cstring>
#include <random>

#include "core/elements.h"
#include "core/float_format.h"
#include "core/status.h"
#include "kernels/ops/proof.h"
#include "kernels/ops/proofs/cast_definition.h"

namespace linalgd {

uint64_t BitsAt(const Tensor& tensor, int64_t position) {
  const int width = ElementBytes(tensor.spec.dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes.data() + position * width, width);
  return bits;
}

uint64_t CodeAt(const Tensor& tensor, int64_t position) {
  if (ValuesPerElement(tensor.spec.dtype) == 1) return BitsAt(tensor, position);
  return BitsAt(tensor, position / 2) >> (position % 2 * 4) & 0xF;
}

long double ValueAt(const Tensor& tensor, int64_t position) {
  const DType dtype = tensor.spec.dtype;
  if (IsFloat(dtype)) return FormatOf(dtype).ValueOf(CodeAt(tensor, position));
  return std::visit([](auto value) { return static_cast<long double>(value); },
                    GetNumber(tensor, position));
}

Tensor FromBits(DType dtype, Shape shape, absl::FunctionRef<uint64_t(int64_t)> bits_at) {
  Tensor tensor = ValueOrThrow(AllocateTensor({dtype, std::move(shape)}));
  const int width = ElementBytes(dtype);
  for (int64_t i = 0, count = tensor.spec.elements(); i < count; ++i) {
    const uint64_t bits = bits_at(i);
    std::memcpy(tensor.bytes.data() + i * width, &bits, width);
  }
  return tensor;
}

Tensor FromValues(DType dtype, Shape shape, absl::FunctionRef<double(int64_t)> value_at) {
  return FromBits(dtype, std::move(shape),
                  [&](int64_t i) { return NearestCode(value_at(i), dtype); });
}

Tensor Noise(DType dtype, Shape shape, uint64_t seed) {
  std::mt19937_64 random(seed);
  return FromValues(dtype, std::move(shape),
                    [&](int64_t) { return std::uniform_real_distribution(-1.0, 1.0)(random); });
}

Tensor EdgeValues(DType dtype, Shape shape, uint64_t seed) {
  const uint64_t sign = uint64_t{1} << (8 * ElementBytes(dtype) - 1);
  const uint64_t largest = IsFloat(dtype) ? FormatOf(dtype).largest : sign / 2;
  const std::array<uint64_t, 7> edges = {0, 0, 1, 3, sign - 1, largest, largest + 1};
  std::mt19937_64 random(seed);
  return FromBits(dtype, std::move(shape), [&](int64_t) {
    const uint64_t draw = random();
    const uint64_t any = random();
    const std::array<uint64_t, 4> kinds = {
        edges[any % edges.size()], any % sign,
        any % sign >> (draw >> 8) % (8 * ElementBytes(dtype)),  // Small, or subnormal.
        sign / 2 - sign / 32 + any % (sign / 16)};              // As floats, of like size.
    return kinds[draw % 4] | (draw & 4 ? sign : 0);
  });
}

Shape IndexOf(const Shape& shape, int64_t position) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    index[axis] = position % shape[axis];
  }
  return index;
}

int64_t PositionOf(const Shape& shape, const Shape& index) {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t along = index[index.size() - shape.size() + axis];
    position = position * shape[axis] + (shape[axis] == 1 ? 0 : along);
  }
  return position;
}

bool SameCode(DType dtype, uint64_t a, uint64_t b) {
  const auto is_nan = [&](uint64_t code) { return std::isnan(FormatOf(dtype).ValueOf(code)); };
  return a == b || (IsFloat(dtype) && is_nan(a) && is_nan(b));
}

long double Epsilon(DType dtype) { return std::ldexp(1.0L, -FormatOf(dtype).mantissa_bits); }

bool SameAnswer(const Tensor& a, const Tensor& b) {
  if (a.spec != b.spec) return false;
  if (a.bytes.chars() == b.bytes.chars()) return true;
  for (int64_t i = 0; i < a.spec.elements() * ValuesPerElement(a.spec.dtype); ++i) {
    if (!SameCode(a.spec.dtype, CodeAt(a, i), CodeAt(b, i))) return false;
  }
  return true;
}

}  // namespace linalgd
