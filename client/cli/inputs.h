// Turns command-line arguments into operands.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/table.h"
#include "linalgd/client.h"

namespace linalgd::cli {

struct InputOptions {
  std::optional<DType> dtype;  // For text, and for a .npy file of bare bytes.
  formats::TableOptions table;
  std::function<formats::Limit()> limit;  // Called at most once, when a file has been opened.
  OperationInfo op;                       // Blank if it is not known.
};

// The handle that "sha256:..." or "@name" stands for; nothing for a file.
std::optional<Handle> ParseHandle(const std::string& argument);

// Each argument is a handle, a file, FILE:NAME, "-" for standard input, or a number. Text
// and numbers take the given dtype, else that of the first other operand, else float64 or another
// that the operation takes; a mask is bool. `dtype_of` looks up a handle's, and is called only when
// it is needed. Throws Error.
std::vector<Operand> ReadOperands(
    const std::vector<std::string>& arguments, const InputOptions& options,
    const std::function<std::optional<DType>(const std::string&)>& dtype_of);

}  // namespace linalgd::cli
