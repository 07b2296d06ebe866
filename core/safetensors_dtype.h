// What safetensors files call each dtype, for the data folder and for users' files alike.
#pragma once

#include <string>

#include "core/dtype.h"

namespace linalgd {

// One that safetensors lacks is stored as unsigned integers, and the file's metadata names it.
inline std::string SafetensorsDType(DType dtype) {
  if (dtype == DType::kBool) return "BOOL";
  if (dtype == DType::kBfloat16) return "BF16";
  if (dtype == DType::kComplex64) return "C64";
  if (dtype == DType::kFloat8E4m3fn) return "F8_E4M3";
  if (dtype == DType::kFloat8E5m2) return "F8_E5M2";
  if (dtype == DType::kFloat8E8m0fnu) return "F8_E8M0";
  const DTypeKind kind = KindOf(dtype);
  const char letter = kind == DTypeKind::kFloat ? 'F' : kind == DTypeKind::kSigned ? 'I' : 'U';
  return letter + std::to_string(8 * ElementBytes(dtype));
}

}  // namespace linalgd
