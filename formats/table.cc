#include "formats/table.h"

#include <algorithm>
#include <span>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "formats/cells.h"
#include "formats/rows.h"
#include "formats/table_layout.h"

namespace linalgd::formats {
namespace {

bool Has(std::string_view cell, char character) {
  return cell.find(character) != std::string_view::npos;
}

class TableReader {
 public:
  TableReader(std::string_view text, const TableOptions& options, const Notes& notes)
      : options_(options),
        notes_(notes),
        table_(SplitRows(text, options.skip_rows, options.delimiter, options.decimal_mark)),
        layout_(FindLayout(table_, options, notes)),
        data_(layout_.data) {}

  Tensor Read(DType dtype, const Limit& limit) {
    const char decimal_mark = FindDecimalMark();
    CheckCommasAreSeparators();
    Tensor tensor =
        limit.Allocate({dtype, {std::ssize(data_), static_cast<int64_t>(layout_.columns())}});
    int64_t position = 0;
    ForEachCell([&](const Row& row, size_t column, std::string_view cell) {
      const std::optional<std::string> text = Normalize(cell, decimal_mark);
      if (!text) {
        RefuseLine(row.line, "column ", column + 1, " is ", cell.empty() ? "empty" : Quoted(cell),
                   "; expected a number", Advice(row, column));
      }
      const std::optional<Number> number = ToNumber(*text, dtype);
      if (!number || !SetNumber(tensor, position++, *number)) {
        RefuseLine(row.line, "column ", column + 1, " is ", Quoted(cell), ", which ", Name(dtype),
                   dtype == DType::kBool ? " cannot hold; expected 0 or 1"
                                         : " cannot hold; pass another --dtype");
      }
    });
    return tensor;
  }

 private:
  // For a cell that is not a number.
  std::string Advice(const Row& row, size_t column) const {
    const std::string_view cell = row.cells[column];
    if (IsNumber(cell)) return " with the same decimal mark as the rest (see --decimal)";
    const bool on_top = &row == data_.data();
    const bool may_be_label = column == layout_.first_column && layout_.columns() > 1 &&
                              !options_.row_labels && !layout_.labelled &&
                              (on_top || IsLabel(cell));
    if (cell.empty() && on_top && may_be_label)
      return " (write nan for a missing one; for a header above row labels, pass --row-labels yes)";
    if (cell.empty() || IsMissing(cell)) return " (write nan for a missing one)";
    if (absl::EqualsIgnoreCase({cell.data(), cell.size()}, "true") ||
        absl::EqualsIgnoreCase({cell.data(), cell.size()}, "false"))
      return " (for a table of true and false, pass --dtype bool)";
    std::string advice;
    if (on_top && IsNumber(data_.back().cells[column]))
      advice = absl::StrCat(" (if this line is not data, pass --skip-rows ", row.line, ")");
    if (may_be_label) advice += " (if this column holds row labels, pass --row-labels yes)";
    return advice;
  }

  template <typename Visit>
  void ForEachCell(const Visit& visit) const {
    for (const Row& row : data_) {
      for (size_t column = layout_.first_column; column < layout_.end_column; ++column)
        visit(row, column, row.cells[column]);
    }
  }

  char FindDecimalMark() const {
    if (options_.decimal_mark) return *options_.decimal_mark;
    std::optional<char> mark;
    std::pair<const Row*, std::string_view> unsettled;
    bool any_plain = false;
    ForEachCell([&](const Row& row, size_t /*column*/, std::string_view cell) {
      const bool plain = !Has(cell, '.') && !Has(cell, ',');
      any_plain |= plain;
      if (mark || plain) return;
      mark = DecimalMarkOf(cell);
      if (IsNumber(cell) && !Has(unsettled.second, ',')) unsettled = {&row, cell};
    });
    if (mark || unsettled.first == nullptr) return mark.value_or('.');
    // Semicolons come from places where 1.200 is a count. Fixed decimals would be in every cell.
    if (Has(unsettled.second, ',') || (table_.delimiter == ';' && any_plain)) {
      RefuseLine(
          unsettled.first->line, Quoted(unsettled.second),
          " is ambiguous: its mark may be for decimals or for thousands; pass --decimal comma "
          "or --decimal point");
    }
    if (table_.delimiter == ';') {
      notes_(unsettled.first->line,
             "read points as decimal marks; if they mark thousands, pass --decimal comma");
    }
    return '.';
  }

  // "1,5" may be two cells or one number, and so may "1,005" and "1 005".
  void CheckCommasAreSeparators() const {
    if (options_.delimiter || options_.decimal_mark ||
        (table_.delimiter != ',' && table_.delimiter != ' '))
      return;
    if (layout_.columns_are_named) return;
    bool may_be_one_column = table_.delimiter == ',' && layout_.columns() == 2;
    const size_t first = layout_.first_column;
    ForEachCell([&](const Row& row, size_t column, std::string_view cell) {
      may_be_one_column &= !Has(cell, '.') && (column == first || IsDigits(cell));
      if (column == first || cell.size() < 2 || cell[0] != '0' || !IsDigits(cell.substr(1, 1)))
        return;
      RefuseLine(row.line, Quoted(cell), " after a '", std::string(1, table_.delimiter),
                 "' is ambiguous: it may continue the number before it; pass --decimal comma, or "
                 "--delimiter if it is a cell");
    });
    const auto starts_a_group = [&](const Row& row) {
      return layout_.columns() > 1 && !Has(row.cells[first], ',') &&
             row.cells[first + 1].find(',') == 3;
    };
    if (table_.delimiter == ' ' && std::ranges::all_of(data_, starts_a_group)) {
      RefuseLine(
          data_.front().line,
          "the space is ambiguous: it may mark thousands; remove it, or pass --delimiter space");
    }
    if (may_be_one_column) {
      notes_(data_.front().line,
             "read two columns of integers; if the comma is a decimal mark, pass --decimal comma");
    }
  }

  const TableOptions& options_;
  const Notes& notes_;
  const Rows table_;
  const TableLayout layout_;
  const std::span<const Row> data_;
};

}  // namespace

Tensor ReadTable(std::string_view text, DType dtype, const TableOptions& options,
                 const Limit& limit, const Notes& notes) {
  std::string digits;
  if (dtype == DType::kBool) {
    text = digits = absl::StrReplaceAll({text.data(), text.size()}, {{"true", "1"},
                                                                     {"True", "1"},
                                                                     {"TRUE", "1"},
                                                                     {"false", "0"},
                                                                     {"False", "0"},
                                                                     {"FALSE", "0"}});
  }

  if (KindOf(dtype) == DTypeKind::kComplex || KindOf(dtype) == DTypeKind::kTinyFloat) {
    Refuse(Reason::kBadDtype, "text cannot be read as ", Name(dtype),
           "; expected bool, an integer type or a float of 16 bits or more");
  }
  return TableReader(text, options, notes).Read(dtype, limit);
}

}  // namespace linalgd::formats
