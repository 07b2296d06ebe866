#include "kernels/ops/values.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace linalgd {

Reader::Reader(const Tensor& tensor)
    : data_(tensor.bytes.data()),
      width_(ElementBytes(tensor.spec.dtype)),
      kind_(KindOf(tensor.spec.dtype)),
      paired_(ValuesPerElement(tensor.spec.dtype) == 2),
      format_(IsFloat(tensor.spec.dtype) ? &FormatOf(tensor.spec.dtype) : nullptr) {}

Index::Index(const Shape& shape, int64_t position) : rank_(std::ssize(shape)) {
  for (int64_t axis = rank_ - 1; axis > 0; position /= shape[axis--])
    (*this)[axis] = position % shape[axis];
  if (rank_ > 0) (*this)[0] = position;
}

int64_t Index::PositionIn(const Shape& shape) const {
  int64_t position = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t along = along_[kMaxRank - shape.size() + axis];
    position = position * shape[axis] + (shape[axis] == 1 ? 0 : along);
  }
  return position;
}

namespace {

template <typename ValueAt>
Tensor Rounded(DType dtype, Shape shape, const ValueAt& value_at) {
  const FloatFormat& format = FormatOf(dtype);
  return FromBits(dtype, std::move(shape), [&](int64_t i) -> uint64_t {
    const double value = value_at(i);
    if (format.bits == 32) return std::bit_cast<uint32_t>(static_cast<float>(value));
    return format.bits == 64 ? std::bit_cast<uint64_t>(value) : format.Nearest(value);
  });
}

}  // namespace

Tensor FromValues(DType dtype, Shape shape, absl::FunctionRef<double(int64_t)> value_at) {
  return Rounded(dtype, std::move(shape), value_at);
}

Tensor Noise(DType dtype, Shape shape, uint64_t seed, double scale) {
  // A large tensor repeats itself, which is quicker. The period is prime, so rows still differ.
  constexpr int64_t kPeriod = 8191;
  const Tensor noise = ValueOrThrow(AllocateTensor({dtype, std::move(shape)}));
  Random random(seed);
  const Bytes period = Rounded(dtype, {std::min(kPeriod, noise.spec.elements())}, [&](int64_t) {
                         return scale * random.Real();
                       }).bytes;
  for (int64_t at = 0; at < noise.bytes.size(); at += period.size())
    std::copy_n(period.data(), std::min(period.size(), noise.bytes.size() - at),
                noise.bytes.data() + at);
  return noise;
}

Tensor EdgeValues(DType dtype, Shape shape, uint64_t seed) {
  const int bits = 8 * ElementBytes(dtype);
  const uint64_t sign = uint64_t{1} << (bits - 1);
  const uint64_t largest = IsFloat(dtype) ? FormatOf(dtype).largest : sign / 2;
  const std::array<uint64_t, 7> edges = {0, 0, 1, 3, sign - 1, largest, largest + 1};
  Random random(seed);
  return FromBits(dtype, std::move(shape), [&](int64_t) {
    const uint64_t draw = random();
    const uint64_t any = random() & (sign - 1);
    const std::array<uint64_t, 4> kinds = {
        edges[any % edges.size()], any,
        any >> (draw >> 8 & (bits - 1)),                  // Small, or subnormal.
        sign / 2 - sign / 32 + (any & (sign / 16 - 1))};  // As floats, of like size.
    return kinds[draw % 4] | ((draw & 4) != 0 ? sign : 0);
  });
}

bool SameCode(DType dtype, uint64_t a, uint64_t b) {
  const auto is_nan = [&](uint64_t code) { return std::isnan(FormatOf(dtype).ValueOf(code)); };
  return a == b || (IsFloat(dtype) && is_nan(a) && is_nan(b));
}

bool SameAnswer(const Tensor& a, const Tensor& b) {
  if (a.spec != b.spec) return false;
  if (a.bytes.chars() == b.bytes.chars()) return true;
  const Reader left(a);
  const Reader right(b);
  for (int64_t i = 0; i < a.spec.elements() * ValuesPerElement(a.spec.dtype); ++i) {
    if (!SameCode(a.spec.dtype, left.Code(i), right.Code(i))) return false;
  }
  return true;
}

double Epsilon(DType dtype) { return std::ldexp(1.0, -FormatOf(dtype).mantissa_bits); }

}  // namespace linalgd
