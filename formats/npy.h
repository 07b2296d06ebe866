// NumPy's .npy format, versions 1 to 3, in either order and either byte order.
#pragma once

#include <optional>
#include <ostream>
#include <string_view>

#include "formats/reading.h"
#include "formats/source.h"

namespace linalgd::formats {

bool StartsAsNpy(std::string_view head);

// Reads the whole stream, which must be exactly one array. NumPy saves the types that it lacks,
// such as bfloat16, as bare bytes; `dtype` says what those are, and is otherwise ignored.
Tensor ReadNpy(const Stream& in, std::optional<DType> dtype, const Limit& limit);
// Reads only the header.
TensorSpec ReadNpySpec(const Stream& in);

// Throws BAD_DTYPE if NumPy lacks the type. So does WriteNpy, with nothing written.
void CheckFitsNpy(const TensorSpec& spec);
void WriteNpy(const Tensor& tensor, std::ostream& out);

}  // namespace linalgd::formats
