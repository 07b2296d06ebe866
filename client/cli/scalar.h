// A number typed on the command line, as a tensor of rank 0.
#pragma once

#include <string>

#include "core/tensor.h"

namespace linalgd::cli {

bool IsScalar(const std::string& argument);  // A number, and not the name of a file.

// It is a value in every dtype: the real part of a complex, and both halves of a packed pair. The
// floats of 8 bits or fewer must hold it exactly. Throws Error (BAD_DTYPE) if it does not fit.
Tensor ReadScalar(const std::string& argument, DType dtype);

}  // namespace linalgd::cli
