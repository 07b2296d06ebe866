#include "formats/reading.h"

namespace linalgd::formats {

void Limit::Exceeded(const std::string& what, const char* advice) const {
  Refuse(Reason::kTooLarge, what, " takes more than the limit of ", bytes, " bytes (", name, ")",
         advice);
}

Tensor Limit::Allocate(const TensorSpec& spec) const {
  ThrowIfFailed(Validate(spec));
  if (spec.bytes() > bytes)
    Exceeded(absl::StrCat(ToString(spec), ", at ", spec.bytes(), " bytes,"));
  return ValueOrThrow(AllocateTensor(spec));
}

}  // namespace linalgd::formats
