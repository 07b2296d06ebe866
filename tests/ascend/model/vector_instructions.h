// The PTO instructions of the vector pipe that our kernels use, with the hardware's limits on types
// and shapes. What the manuals leave open is a fault, or gives an answer that is no use.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>

#include "tests/ascend/model/intrinsics.h"
#include "tests/ascend/model/tile.h"

namespace pto {
namespace detail {

using linalgd::model::Access;
using linalgd::model::Chip;
using linalgd::model::Core;
using linalgd::model::Require;

template <typename T, typename... Choices>
constexpr bool kIsOneOf = (std::is_same_v<T, Choices> || ...);

inline bool OnA5() { return Core::Current().chip() == Chip::kA5; }

// A5 has the narrow and unsigned integers too.
template <typename T>
void RequireArithmetic() {
  Require(kIsOneOf<T, float, int16_t, int32_t> || (OnA5() && sizeof(T) <= 4),
          "this chip lacks the instruction for that element type");
}

template <typename... Tiles>
void IssueVector(const Tiles&... tiles) {
  constexpr size_t kMaxStride = 255 * Core::kBlockBytes;
  const bool strides_fit =
      ((tiles.GetValidRow() == 1 ||
        (Tiles::Rows <= 255 && Tiles::Cols * sizeof(typename Tiles::DType) <= kMaxStride)) &&
       ...);
  Require(strides_fit || OnA5(), "A2/A3 cannot stride over such rows");
  Core::Current().Issue(linalgd::model::kVector);
}

template <typename T, typename Wide>
T Narrow(Wide value) {
  if constexpr (std::is_integral_v<T>)
    Require(std::in_range<T>(value), "an integer overflows, which the manuals leave open");
  return static_cast<T>(value);
}

// The type in which an operation on T is exact or correctly rounded.
template <typename T>
using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, T>;

// A NaN, or a zero of either sign, wins or loses by its place alone.
template <typename T>
T Least(T a, T b) {
  return b < a ? b : a;
}

template <typename T>
T Greatest(T a, T b) {
  return b > a ? b : a;
}

inline float Flush(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

template <typename Out, typename A, typename B, typename Operation>
void Map(Out& out, A& a, B& b, Operation operation) {
  const unsigned columns = out.GetValidCol();
  Require(a.GetValidRow() == out.GetValidRow() && a.GetValidCol() == columns &&
              b.GetValidRow() == out.GetValidRow() && b.GetValidCol() == columns,
          "the operands' valid shapes differ");
  IssueVector(out, a, b);
  for (unsigned r = 0; r < out.GetValidRow(); ++r) {
    const auto* left = a.Row(Access::kRead, r);
    const auto* right = b.Row(Access::kRead, r);
    auto* result = out.Row(Access::kWrite, r);
    for (unsigned c = 0; c < columns; ++c)
      result[c] = Narrow<typename Out::DType>(operation(left[c], right[c]));
  }
}

template <typename TileT, typename Operation>
void Arithmetic(TileT& out, TileT& a, TileT& b, Operation operation) {
  using T = typename TileT::DType;
  RequireArithmetic<T>();
  Map(out, a, b, [&](Wide<T> x, Wide<T> y) { return operation(x, y); });
}

// Between two tiles, integers are taken to wrap. The self-test checks that on a card.
template <typename TileT, typename Operation>
void Wrapping(TileT& out, TileT& a, TileT& b, Operation operation) {
  Arithmetic(out, a, b,
             [&](auto x, auto y) { return static_cast<typename TileT::DType>(operation(x, y)); });
}

inline int32_t RoundToInt32(float value, RoundMode mode) {
  if (std::isnan(value)) return 0;
  const double whole = mode == RoundMode::CAST_ROUND   ? std::round(value)
                       : mode == RoundMode::CAST_FLOOR ? std::floor(value)
                       : mode == RoundMode::CAST_CEIL  ? std::ceil(value)
                       : mode == RoundMode::CAST_TRUNC ? std::trunc(value)
                                                       : std::nearbyint(value);
  return static_cast<int32_t>(std::clamp<double>(whole, INT32_MIN, INT32_MAX));
}

// A2/A3 reduce by way of the scratch tile, so it is left as garbage.
template <typename Out, typename TileT, typename Operation>
void ReduceRows(Out& out, TileT& in, TileT& scratch, Operation operation) {
  Require(std::is_same_v<typename TileT::DType, float>, "only float reductions are modelled");
  Require(out.GetValidRow() == in.GetValidRow() && out.GetValidCol() == 1,
          "a reduction's shapes differ");
  Require(scratch.address() != in.address() && out.address() != in.address(),
          "a reduction's tiles overlap");
  IssueVector(in);
  for (unsigned r = 0; r < in.GetValidRow(); ++r) {
    const float* row = in.Row(Access::kRead, r);
    float* partial = scratch.Row(Access::kWrite, r);
    unsigned count = in.GetValidCol();
    std::copy_n(row, count, partial);
    for (; count > 1; count = (count + 1) / 2) {
      for (unsigned c = 0; c < count / 2; ++c)
        partial[c] = operation(partial[c], partial[c + (count + 1) / 2]);
    }
    *out.Row(Access::kWrite, r) = partial[0];
    std::memset(partial, 0xFF, in.GetValidCol() * sizeof(float));
  }
}

template <typename Out, typename TileT, typename Operation>
void ReduceColumns(Out& out, TileT& in, Operation operation) {
  Require(out.GetValidCol() == in.GetValidCol(), "a reduction's shapes differ");
  IssueVector(in);
  auto* result = out.Row(Access::kWrite, 0);
  for (unsigned r = 0; r < in.GetValidRow(); ++r) {
    const auto* row = in.Row(Access::kRead, r);
    for (unsigned c = 0; c < in.GetValidCol(); ++c)
      result[c] = r == 0 ? row[c] : operation(result[c], row[c]);
  }
}

template <typename TileT>
void Spoil(TileT& scratch) {
  for (unsigned r = 0; r < scratch.GetValidRow(); ++r)
    std::fill_n(scratch.Row(Access::kWrite, r), scratch.GetValidCol(), NAN);
}

template <typename TileT>
void CountMultiplies(const TileT& tile) {
  if constexpr (std::is_same_v<typename TileT::DType, float>)
    Core::Current().counters().multiply_adds += tile.GetValidRow() * tile.GetValidCol();
}

}  // namespace detail

template <typename TileT>
void TADD(TileT& out, TileT& a, TileT& b) {
  detail::Wrapping(out, a, b, std::plus<>());
}

template <typename TileT>
void TSUB(TileT& out, TileT& a, TileT& b) {
  detail::Wrapping(out, a, b, std::minus<>());
}

template <typename TileT>
void TMUL(TileT& out, TileT& a, TileT& b) {
  detail::CountMultiplies(out);
  detail::Wrapping(out, a, b, std::multiplies<>());
}

template <typename TileT>
void TMIN(TileT& out, TileT& a, TileT& b) {
  detail::Arithmetic(out, a, b, [](auto x, auto y) { return detail::Least(x, y); });
}

template <typename TileT>
void TMAX(TileT& out, TileT& a, TileT& b) {
  detail::Arithmetic(out, a, b, [](auto x, auto y) { return detail::Greatest(x, y); });
}

template <typename TileT>
void TEXPANDS(TileT& out, typename TileT::DType scalar) {
  detail::RequireArithmetic<typename TileT::DType>();
  detail::IssueVector(out);
  for (unsigned r = 0; r < out.GetValidRow(); ++r)
    std::fill_n(out.Row(detail::Access::kWrite, r), out.GetValidCol(), scalar);
}

// The divider flushes subnormal operands and results, and A5's default one is a unit off.
template <DivAlgorithm kAlgorithm = DivAlgorithm::DEFAULT, typename TileT>
void TDIV(TileT& out, TileT& a, TileT& b) {
  if constexpr (std::is_same_v<typename TileT::DType, float>) {
    detail::Arithmetic(out, a, b, [](float x, float y) {
      const float quotient = detail::Flush(detail::Flush(x) / detail::Flush(y));
      const bool off =
          detail::OnA5() && kAlgorithm == DivAlgorithm::DEFAULT && std::isnormal(quotient);
      return off ? std::nextafter(quotient, 0.0F) : quotient;
    });
  } else {
    detail::Require(detail::OnA5(), "this chip lacks the instruction for that element type");
    detail::Arithmetic(out, a, b, std::divides<>());
  }
}

// It flushes subnormals, and two results in three are a unit off.
template <typename TileT>
void TSQRT(TileT& out, TileT& a) {
  detail::Arithmetic(out, a, a, [](float x, float) {
    const float root = std::sqrt(detail::Flush(x));
    const uint32_t way = std::bit_cast<uint32_t>(x) % 3;
    return way == 0 || !std::isnormal(root) ? root : std::nextafter(root, way == 1 ? 0 : INFINITY);
  });
}

template <typename TileT>
void TABS(TileT& out, TileT& a) {
  detail::Arithmetic(out, a, a, [](float x, float) { return std::abs(x); });
}

template <typename TileT>
void TADDS(TileT& out, TileT& a, typename TileT::DType scalar) {
  detail::Arithmetic(out, a, a, [=](auto x, auto) { return x + scalar; });
}

template <typename TileT>
void TMULS(TileT& out, TileT& a, typename TileT::DType scalar) {
  detail::Arithmetic(out, a, a, [=](auto x, auto) { return x * scalar; });
}

template <typename TileT>
void TMINS(TileT& out, TileT& a, typename TileT::DType scalar) {
  detail::Arithmetic(out, a, a,
                     [=](auto x, auto) { return detail::Least<decltype(x)>(x, scalar); });
}

template <typename TileT>
void TMAXS(TileT& out, TileT& a, typename TileT::DType scalar) {
  detail::Arithmetic(out, a, a,
                     [=](auto x, auto) { return detail::Greatest<decltype(x)>(x, scalar); });
}

template <typename TileT>
void TAXPY(TileT& out, TileT& a, typename TileT::DType scalar) {
  detail::Require(std::is_same_v<typename TileT::DType, float>,
                  "this chip lacks the instruction for that element type");
  detail::CountMultiplies(out);
  detail::Arithmetic(out, out, a, [=](auto sum, auto x) { return sum + x * scalar; });
}

template <typename TileT>
void TSHRS(TileT& out, TileT& a, typename TileT::DType bits) {
  detail::Arithmetic(out, a, a, [=](auto x, auto) { return x >> bits; });
}

// Only pairs that both chips have are modelled, and to a float only nearest-even.
template <typename Out, typename In>
void TCVT(Out& out, In& in, RoundMode mode, SaturationMode saturation = SaturationMode::ON) {
  using To = typename Out::DType;
  using From = typename In::DType;
  detail::Require(std::is_same_v<To, float>
                      ? detail::kIsOneOf<From, half, int16_t, int32_t>
                      : std::is_same_v<From, float> && detail::kIsOneOf<To, half, int32_t>,
                  "this chip lacks the instruction for that element type");
  detail::Require(out.address() != in.address(), "a conversion is in place");
  detail::Require(
      std::is_same_v<To, float> || (saturation == SaturationMode::ON) == std::is_integral_v<To>,
      "that saturation is not modelled");
  detail::Require(std::is_integral_v<To> || mode <= RoundMode::CAST_RINT,
                  "that rounding is not modelled");
  detail::Map(out, in, in, [=](From x, From) {
    if constexpr (std::is_integral_v<To>) {
      return detail::RoundToInt32(x, mode);
    } else {
      return static_cast<To>(x);
    }
  });
}

template <typename Out, typename TileT>
void TROWSUM(Out& out, TileT& in, TileT& scratch) {
  detail::ReduceRows(out, in, scratch, std::plus<>());
}

template <typename Out, typename TileT>
void TROWMIN(Out& out, TileT& in, TileT& scratch) {
  detail::ReduceRows(out, in, scratch, detail::Least<float>);
}

template <typename TileT, typename PerRow>
void TROWEXPANDSUB(TileT& out, TileT& a, PerRow& values) {
  detail::Require(!PerRow::isRowMajor && values.GetValidRow() == out.GetValidRow(),
                  "a row broadcast needs one column");
  detail::IssueVector(out, a);
  for (unsigned r = 0; r < out.GetValidRow(); ++r) {
    const auto value = *values.Row(detail::Access::kRead, r);
    const auto* row = a.Row(detail::Access::kRead, r);
    std::transform(row, row + out.GetValidCol(), out.Row(detail::Access::kWrite, r),
                   [=](auto x) { return x - value; });
  }
}

template <typename Out, typename TileT>
void TCOLMIN(Out& out, TileT& in) {
  detail::ReduceColumns(out, in, detail::Least<float>);
}

template <typename Out, typename TileT>
void TCOLSUM(Out& out, TileT& in, TileT& scratch, bool /*isBinary*/) {
  detail::ReduceColumns(out, in, std::plus<>());
  detail::Spoil(scratch);
}

template <typename Out, typename In>
void TTRANS(Out& out, In& in, Out& scratch) {
  static_assert(Out::Cols % 16 == 0, "otherwise A2/A3 transpose on the scalar pipe");
  detail::Require(out.GetValidRow() == in.GetValidCol() && out.GetValidCol() == in.GetValidRow(),
                  "a transpose's shapes differ");
  detail::IssueVector(in);
  detail::Spoil(scratch);
  std::array<const typename In::DType*, In::Rows> rows{};
  for (unsigned r = 0; r < in.GetValidRow(); ++r) rows[r] = in.Row(detail::Access::kRead, r);
  for (unsigned c = 0; c < in.GetValidCol(); ++c) {
    auto* line = out.Row(detail::Access::kWrite, c);
    for (unsigned r = 0; r < in.GetValidRow(); ++r) line[r] = rows[r][c];
  }
}

template <typename TileT, typename In>
void TCOLEXPAND(TileT& out, In& in) {
  detail::Require(out.GetValidCol() == in.GetValidCol(), "a broadcast's shapes differ");
  detail::IssueVector(out);
  for (unsigned r = 0; r < out.GetValidRow(); ++r) {
    std::copy_n(in.Row(detail::Access::kRead, 0), out.GetValidCol(),
                out.Row(detail::Access::kWrite, r));
  }
}

}  // namespace pto
