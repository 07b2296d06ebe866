// Finds the numbers in a table: below any title and header, and beside any row labels and margins.
#pragma once

#include <span>

#include "formats/reading.h"
#include "formats/rows.h"
#include "formats/table.h"

namespace linalgd::formats {

// It points into the rows that it was found in.
struct TableLayout {
  size_t columns() const { return end_column - first_column; }

  std::span<const Row> data;  // At least one row, and each reaches `end_column`.
  size_t first_column = 0;
  size_t end_column = 0;
  bool labelled = false;
  bool columns_are_named = false;  // A header has a name for each.
};

// Whatever it leaves out is told to `notes`, unless an option for this table alone asked for just
// that.
TableLayout FindLayout(const Rows& table, const TableOptions& options, const Notes& notes);

}  // namespace linalgd::formats
