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

std::optional<uint64_t> BitsFor(DType part, Number number) {
  if (HoldsDoubles(part) != std::holds_alternative<double>(number)) return std::nullopt;
  if (const auto* real = std::get_if<double>(&number)) {
    const FloatFormat& format = FormatOf(part);
    const uint64_t code = format.Nearest(*real);
    const bool overflows = std::isfinite(*real) && (code & ~format.sign()) == format.infinity();
    return overflows ? std::nullopt : std::optional(code);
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
