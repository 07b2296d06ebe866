#include "core/float_format.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

namespace linalgd {
namespace {

constexpr std::array<Taper, 4> kHifloat8Tapers = {
    {{0x60, 3, 1}, {0x40, 2, 2}, {0x20, 1, 3}, {0x10, 0, 3}}};

// In the order of the enum, from float16.
constexpr std::array<FloatFormat, 10> kFormats = {{
    {16, 10, -14, 0x7BFF, 0x7E00},
    {16, 7, -126, 0x7F7F, 0x7FC0},
    {32, 23, -126, 0x7F7FFFFF, 0x7FC00000},
    {64, 52, -1022, 0x7FEFFFFFFFFFFFFF, 0x7FF8000000000000},
    {8, 3, -6, 0x7E, 0x7F, /*has_infinity=*/false},
    {8, 2, -14, 0x7B, 0x7E},
    {8, 0, -127, 0xFE, 0xFF, /*has_infinity=*/false, /*is_scale=*/true},
    {8, 3, -22, 126, 0x80, /*has_infinity=*/true, /*is_scale=*/false, kHifloat8Tapers},
    {4, 1, 0, 7, 0, /*has_infinity=*/false},
    {4, 2, 0, 7, 0, /*has_infinity=*/false},
}};

double PowerOfTwo(int64_t exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

double Normal(int64_t exponent, uint64_t code, int mantissa_bits) {
  const uint64_t one = uint64_t{1} << mantissa_bits;
  return static_cast<double>(one + code % one) * PowerOfTwo(exponent - mantissa_bits);
}

// Below the tapers come the values from 1 to 2, and below those zero and the least powers of two.
double TaperedMagnitude(const FloatFormat& format, uint64_t code) {
  for (const auto& [first_code, exponent_bits, mantissa_bits] : format.tapers) {
    if (code < first_code) continue;
    const auto field = static_cast<int64_t>((code - first_code) >> mantissa_bits);
    const int64_t implied = int64_t{1} << exponent_bits;
    return Normal(field < implied ? field + implied : -field, code, mantissa_bits);
  }
  if (code >> format.mantissa_bits != 0) return Normal(0, code, format.mantissa_bits);
  return code == 0 ? 0 : PowerOfTwo(format.min_exponent - 1 + static_cast<int64_t>(code));
}

}  // namespace

uint64_t FloatFormat::CodeOf(uint64_t rank) const {
  if (tapers.empty()) return rank;
  static const auto by_rank = [this] {  // There is one tapered format.
    std::array<uint8_t, 128> codes;
    std::iota(codes.begin(), codes.end(), 0);
    std::ranges::sort(codes, {}, [this](uint8_t code) { return TaperedMagnitude(*this, code); });
    return codes;
  }();
  return by_rank[rank];
}

double FloatFormat::ValueOf(uint64_t code) const {
  if (bits == 64) return std::bit_cast<double>(code);
  const uint64_t magnitude = code & ~sign();
  const double unit = magnitude == code ? 1 : -1;
  if (has_infinity && magnitude == infinity())
    return unit * std::numeric_limits<double>::infinity();
  if (tapers.empty() ? magnitude > largest : code == nan) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  if (!tapers.empty()) return unit * TaperedMagnitude(*this, magnitude);
  const int64_t binade = static_cast<int64_t>(magnitude >> mantissa_bits) - (is_scale ? 0 : 1);
  if (binade >= 0) return unit * Normal(min_exponent + binade, magnitude, mantissa_bits);
  return unit * static_cast<double>(magnitude) * PowerOfTwo(min_exponent - mantissa_bits);
}

uint64_t FloatFormat::Nearest(double value) const {
  if (bits == 64) return std::bit_cast<uint64_t>(value);
  if (std::isnan(value)) return nan;
  const uint64_t sign_bit = std::signbit(value) ? sign() : 0;
  if (std::isinf(value)) return sign_bit | infinity();
  const int exponent = std::max(std::ilogb(value), min_exponent);
  const double units = std::nearbyint(std::abs(value) * PowerOfTwo(mantissa_bits - exponent));
  // The units include the leading one, which carries into the exponent field.
  const uint64_t magnitude = (static_cast<uint64_t>(exponent - min_exponent) << mantissa_bits) +
                             static_cast<uint64_t>(units);
  return sign_bit | std::min(magnitude, infinity());
}

bool IsFloat(DType dtype) {
  return KindOf(dtype) == DTypeKind::kFloat || KindOf(dtype) == DTypeKind::kTinyFloat;
}

const FloatFormat& FormatOf(DType dtype) {
  return kFormats.at(static_cast<size_t>(dtype) - static_cast<size_t>(DType::kFloat16));
}

int ValuesPerElement(DType dtype) { return IsFloat(dtype) && FormatOf(dtype).bits == 4 ? 2 : 1; }

}  // namespace linalgd
