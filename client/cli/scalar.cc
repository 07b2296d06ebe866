#include "client/cli/scalar.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/float_format.h"
#include "core/status.h"
#include "formats/cells.h"

namespace linalgd::cli {
namespace {

std::optional<Number> TinyCode(const std::string& text, DType dtype) {
  const std::optional<Number> number = formats::ToNumber(text, DType::kFloat64);
  if (!number) return std::nullopt;
  const double value = std::get<double>(*number);
  const FloatFormat& format = FormatOf(dtype);
  for (uint64_t code = 0; code >> format.bits == 0; ++code) {
    const double held = format.ValueOf(code);
    if (std::isnan(value) ? std::isnan(held)
                          : held == value && std::signbit(held) == std::signbit(value)) {
      return format.bits == 4 ? code * 0x11 : code;
    }
  }
  return std::nullopt;
}

}  // namespace

bool IsScalar(const std::string& argument) {
  std::error_code ignored;
  // A comma could be a list, a decimal mark or a separator of thousands.
  return argument.find(',') == std::string::npos && formats::Normalize(argument, '.') &&
         !std::filesystem::exists(argument, ignored);
}

Tensor ReadScalar(const std::string& argument, DType dtype) {
  const std::string text = formats::Normalize(argument, '.').value();
  Tensor scalar = ValueOrThrow(AllocateTensor({dtype, {}}));
  std::fill_n(scalar.bytes.data(), scalar.bytes.size(), std::byte{0});
  const std::optional<Number> number = KindOf(dtype) == DTypeKind::kTinyFloat
                                           ? TinyCode(text, dtype)
                                           : formats::ToNumber(text, dtype);
  if (!number || !SetNumber(scalar, 0, *number)) {
    throw Error(Reason::kBadDtype,
                absl::StrCat("the scalar ", Quoted(argument), " does not fit ", Name(dtype)));
  }
  return scalar;
}

}  // namespace linalgd::cli
