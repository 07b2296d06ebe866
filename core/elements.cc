#include "core/elements.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

#include "core/float_format.h"

namespace linalgd {
namespace {

// The type of each number in the tensor.
DType PartType(DType dtype) {
  if (dtype == DType::kComplex32) return DType::kFloat16;
  return dtype == DType::kComplex64 ? DType::kFloat32 : dtype;
}

std::optional<uint64_t> Narrow(double value, const FloatFormat& format) {
  const uint64_t sign = std::signbit(value) ? format.sign() : 0;
  if (std::isnan(value)) return format.nan;
  if (std::isinf(value)) return sign | format.infinity();
  const int exponent = std::max(std::ilogb(value), format.min_exponent);
  const double units = std::nearbyint(std::ldexp(std::abs(value), format.mantissa_bits - exponent));
  // The units include the leading one, which carries into the exponent field.
  const uint64_t magnitude =
      (static_cast<uint64_t>(exponent - format.min_exponent) << format.mantissa_bits) +
      static_cast<uint64_t>(units);
  if (magnitude >= format.infinity()) return std::nullopt;
  return sign | magnitude;
}

std::optional<uint64_t> BitsFor(DType part, Number number) {
  if (HoldsDoubles(part) != std::holds_alternative<double>(number)) return std::nullopt;
  if (const auto* real = std::get_if<double>(&number)) {
    return part == DType::kFloat64 ? std::bit_cast<uint64_t>(*real) : Narrow(*real, FormatOf(part));
  }
  const bool is_signed = KindOf(part) == DTypeKind::kSigned;
  const int value_bits = part == DType::kBool ? 1 : 8 * ElementBytes(part) - (is_signed ? 1 : 0);
  const uint64_t most = ~uint64_t{0} >> (64 - value_bits);
  const auto* as_signed = std::get_if<int64_t>(&number);
  const uint64_t bits = as_signed ? static_cast<uint64_t>(*as_signed) : std::get<uint64_t>(number);
  const bool negative = as_signed != nullptr && *as_signed < 0;
  if (negative ? !is_signed || ~bits > most : bits > most) return std::nullopt;
  return bits;
}

}  // namespace

bool HoldsDoubles(DType dtype) { return KindOf(PartType(dtype)) == DTypeKind::kFloat; }

int64_t NumberCount(const TensorSpec& spec) {
  return spec.bytes() / ElementBytes(PartType(spec.dtype));
}

Number GetNumber(const Tensor& tensor, int64_t position) {
  const DType part = PartType(tensor.spec.dtype);
  const int width = ElementBytes(part);
  uint64_t bits = 0;
  std::memcpy(&bits, tensor.bytes.data() + position * width, width);
  if (HoldsDoubles(part)) return FormatOf(part).ValueOf(bits);
  if (part == DType::kBool) return uint64_t{bits != 0};
  if (KindOf(part) != DTypeKind::kSigned) return bits;
  const int unused = 64 - 8 * width;
  return static_cast<int64_t>(bits << unused) >> unused;
}

bool SetNumber(const Tensor& tensor, int64_t position, Number number) {
  const DType part = PartType(tensor.spec.dtype);
  const std::optional<uint64_t> bits = BitsFor(part, number);
  if (!bits) return false;
  std::memcpy(tensor.bytes.data() + position * ElementBytes(part), &*bits, ElementBytes(part));
  return true;
}

}  // namespace linalgd
