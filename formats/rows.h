// Cuts delimited text into rows of cells, leaving out blank rows and comments.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace linalgd::formats {

struct Row {
  int64_t line = 0;                     // From 1.
  std::vector<std::string_view> cells;  // Trimmed and unquoted; they point into the text.
  bool indented = false;
  bool starts_quoted = false;
  int64_t quoted_cells = 0;
};

struct SkippedLines {
  int64_t first = 0;
  int64_t count = 0;
};

struct Rows {
  std::vector<Row> rows;
  char delimiter = ' ';  // A space stands for any run of spaces and tabs.
  SkippedLines comments;
  SkippedLines empty_rows;  // Those that might have stood for missing values.
};

// Without a `delimiter` it finds one, which is not a comma if that is the `decimal_mark`.
Rows SplitRows(std::string_view text, int64_t skip_lines, std::optional<char> delimiter,
               std::optional<char> decimal_mark);

// About how many bytes SplitRows takes for this part of a text.
int64_t MemoryOfRows(std::string_view text, std::optional<char> delimiter);

}  // namespace linalgd::formats
