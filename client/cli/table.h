// Reads a table of numbers as spreadsheets and numpy.savetxt write it.
#pragma once

#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>

#include "core/tensor.h"

namespace linalgd::cli {

// What is not given is worked out from the text.
struct TableOptions {
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  std::optional<bool> header;
  int64_t skip_rows = 0;
};

// The result has rank 2. Throws Error, naming `file` and the
// line, for whatever it cannot read with certainty. Where the usual reading has a rare rival, it
// says so on `notes`.
Tensor ReadTable(std::string_view text, const std::string& file, DType dtype,
                 const TableOptions& options, std::ostream& notes);

}  // namespace linalgd::cli
