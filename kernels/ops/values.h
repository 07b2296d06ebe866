// Makes the tensors of test cases, and reads tensors for the references, one element at a time. The
// makers throw Error if memory runs out.
#pragma once

#include <array>
#include <cstring>
#include <limits>
#include <type_traits>

#include "absl/functional/function_ref.h"
#include "core/float_format.h"
#include "core/status.h"
#include "core/strided.h"

namespace linalgd {

// SplitMix64. The standard engines cost more to seed than most cases cost to run.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t operator()() {
    uint64_t bits = state_ += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
  }
  int64_t Below(int64_t bound) {
    return static_cast<int64_t>(__uint128_t{(*this)()} * bound >> 64);
  }
  // From -1 to 1.
  double Real() { return static_cast<double>(static_cast<int64_t>((*this)())) * 0x1p-63; }

 private:
  uint64_t state_;
};

// Reads a tensor, which outlives it.
class Reader {
  // Clang 19 does not instantiate it for a generic lambda that comes before it.
  template <typename T>
  T Load(int64_t position) const {
    T value;
    std::memcpy(&value, data_ + position * sizeof(T), sizeof(T));
    return value;
  }

 public:
  explicit Reader(const Tensor& tensor);

  uint64_t Bits(int64_t position) const {
    return WithWidth(width_, [&]<typename T>(T) -> uint64_t { return Load<T>(position); });
  }
  // From here on positions count values, which differ from elements in the 4-bit floats.
  uint64_t Code(int64_t position) const {
    return paired_ ? Bits(position / 2) >> (position % 2 * 4) & 0xF : Bits(position);
  }
  // Of a float of any width.
  double Real(int64_t position) const {
    if (width_ == 4) return Load<float>(position);
    return width_ == 8 ? Load<double>(position) : format_->ValueOf(Code(position));
  }
  // Of an integer or a bool.
  __int128_t Integer(int64_t position) const {
    const uint64_t bits = Bits(position);
    if (kind_ != DTypeKind::kSigned) return kind_ == DTypeKind::kBool && bits != 0 ? 1 : bits;
    const int unused = 64 - 8 * width_;
    return static_cast<int64_t>(bits << unused) >> unused;
  }
  // Of any dtype that is not complex, exactly.
  long double Value(int64_t position) const {
    return is_float() ? Real(position) : static_cast<long double>(Integer(position));
  }

  bool is_float() const { return format_ != nullptr; }

 private:
  const std::byte* data_;
  int width_;
  DTypeKind kind_;
  bool paired_;
  const FloatFormat* format_;
};

// A position on each axis, aligned on the right, so that it serves tensors that broadcast.
class Index {
 public:
  // Of a flat position in `shape`, which is not empty.
  Index(const Shape& shape, int64_t position);

  int64_t& operator[](int64_t axis) { return along_[kMaxRank - rank_ + axis]; }
  int64_t& back() { return along_.back(); }
  // The flat position. Axes that `shape` lacks, or in which it has size 1, are ignored.
  int64_t PositionIn(const Shape& shape) const;

 private:
  std::array<int64_t, kMaxRank> along_{};
  int64_t rank_;
};

// A type with more range and precision than T, which is float or double, and T's limits in it.
template <typename T>
struct Wider {
  using Type = std::conditional_t<std::is_same_v<T, float>, double, long double>;
  static constexpr Type kEpsilon = std::numeric_limits<T>::epsilon();
  static constexpr Type kLeast = std::numeric_limits<T>::denorm_min();
  // Terms whose magnitudes add up to less cannot overflow, in any order.
  static constexpr Type kSafeSum = std::numeric_limits<T>::max() / 4;
};

// Calls `use` with a float for float32, and a double for float64.
template <typename Use>
auto WithRealType(DType dtype, const Use& use) {
  return dtype == DType::kFloat32 ? use(float{}) : use(double{});
}

template <typename BitsAt>
Tensor FromBits(DType dtype, Shape shape, BitsAt bits_at) {
  Tensor tensor = ValueOrThrow(AllocateTensor({dtype, std::move(shape)}));
  WithWidth(ElementBytes(dtype), [&]<typename T>(T) {
    for (int64_t i = 0, count = tensor.spec.elements(); i < count; ++i) {
      const auto bits = static_cast<T>(bits_at(i));
      std::memcpy(tensor.bytes.data() + i * sizeof(T), &bits, sizeof(T));
    }
  });
  return tensor;
}

// For floats of 16 bits or more. It rounds to nearest.
Tensor FromValues(DType dtype, Shape shape, absl::FunctionRef<double(int64_t)> value_at);
// Floats of 16 bits or more, from -`scale` to `scale`.
Tensor Noise(DType dtype, Shape shape, uint64_t seed, double scale = 1);
// Any bits, with many of the dtype's zeros, extremes, subnormals, infinities and NaNs.
Tensor EdgeValues(DType dtype, Shape shape, uint64_t seed);

// Equal, or both NaN.
bool SameCode(DType dtype, uint64_t a, uint64_t b);
// Bit for bit, but for the sign and payload of a NaN.
bool SameAnswer(const Tensor& a, const Tensor& b);

// The spacing of a float dtype's values at 1.
double Epsilon(DType dtype);

}  // namespace linalgd
