// Numbers as text, in the cells of a table or of a Matrix Market file.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/elements.h"

namespace linalgd::formats {

// Whether the cell is a number under either decimal mark.
bool IsNumber(std::string_view cell);
// Whether the cell stands where a number was meant, such as "1.2.3", "$4" or "N/A", so that it must
// not be taken for a column's name.
bool IsMeantAsNumber(std::string_view cell);
// Whether it is a word for a missing value, such as R's NA.
bool IsMissing(std::string_view cell);
bool IsDigits(std::string_view cell);
// Whether it is neither empty nor meant as a number.
bool IsWord(std::string_view cell);
// A word, or what starts as an ISO 8601 date or month does.
bool IsLabel(std::string_view cell);
// A spreadsheet's error value, which starts as a comment does.
bool StartsWithSpreadsheetError(std::string_view text);

// The decimal mark, '.' or ',', that the cell settles. "1,234" settles nothing, and nor does "12".
std::optional<char> DecimalMarkOf(std::string_view cell);

// The cell in C's spelling, without separators of thousands or Fortran's exponents. Nothing if it
// is not a number.
std::optional<std::string> Normalize(std::string_view cell, char decimal_mark);

// A normalized cell as an element of `dtype`. Nothing if that would change an integer's value or
// make a finite number infinite.
std::optional<Number> ToNumber(const std::string& normalized, DType dtype);

// The shortest text that reads back as the same element; "nan", "inf" and "-inf" if not finite.
std::string FormatNumber(const Tensor& tensor, int64_t position);

}  // namespace linalgd::formats
