// Reads a table of numbers as spreadsheets, NumPy, pandas, R and Fortran write it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/reading.h"

namespace linalgd::formats {

// What is not given is worked out from the text.
struct TableOptions {
  std::optional<char> delimiter;
  std::optional<char> decimal_mark;
  std::optional<bool> header;
  std::optional<bool> row_labels;
  int64_t skip_rows = 0;
  bool shared = false;  // They apply to other tables too, and may not be meant for this one.
};

// The result has rank 2. Throws Error for whatever it cannot read with certainty. It tells `notes`
// what it left out, and where the usual reading has a rare rival.
Tensor ReadTable(std::string_view text, DType dtype, const TableOptions& options,
                 const Limit& limit, const Notes& notes);

}  // namespace linalgd::formats
