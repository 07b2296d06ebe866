#include "client/cli/table.h"

#include <algorithm>
#include <span>

#include "absl/strings/str_replace.h"
#include "client/cli/cells.h"
#include "client/cli/rows.h"
#include "core/status.h"

namespace linalgd::cli {
namespace {

bool Has(std::string_view cell, char character) {
  return cell.find(character) != std::string_view::npos;
}
bool IsUnsigned(std::string_view cell) {
  return cell.find_first_not_of("0123456789") == std::string_view::npos;
}
int64_t FilledCells(const Row& row) {
  return std::ssize(row.cells) - std::ranges::count(row.cells, std::string_view());
}

class TableReader {
 public:
  TableReader(std::string_view text, const std::string& file, const TableOptions& options,
              std::ostream& notes)
      : file_(file),
        options_(options),
        notes_(notes),
        table_(SplitRows(text, options.skip_rows, options.delimiter, options.decimal_mark)),
        data_(table_.rows) {}

  Tensor Read(DType dtype) {
    SkipPreamble();
    if (data_.empty()) throw Error(Reason::kBadRequest, file_ + ": it has no rows of numbers");
    FindColumns();
    CheckHeader();
    const char decimal_mark = FindDecimalMark();
    CheckCommasAreSeparators();

    const auto rows = std::ssize(data_);
    const auto columns = static_cast<int64_t>(end_column_ - first_column_);
    Tensor tensor = ValueOrThrow(AllocateTensor({dtype, {rows, columns}}));
    int64_t position = 0;
    ForEachCell([&](const Row& row, size_t column, std::string_view cell) {
      if (cell.empty())
        Refuse(row, "column ", column + 1, " is empty; expected a number (",
               &row == data_.data() && column == 0
                   ? "if this is a header above row labels, save without them; else "
                   : "",
               "write nan for a missing one)");
      const std::optional<std::string> text = Normalize(cell, decimal_mark);
      if (!text) {
        Refuse(row, "column ", column + 1, " is ", Quoted(cell), "; expected a number",
               IsNumber(cell) ? " with the same decimal mark as the rest (see --decimal)" : "",
               &row == data_.data() ? " (if this line is a header or a title, pass --header yes)"
                                    : "");
      }
      const std::optional<Number> number = ToNumber(*text, dtype);
      if (!number || !SetNumber(tensor, position++, *number)) {
        Refuse(row, "column ", column + 1, " is ", Quoted(cell), ", which ", Name(dtype),
               dtype == DType::kBool ? " cannot hold; expected 0 or 1"
                                     : " cannot hold; pass another --dtype");
      }
    });
    return tensor;
  }

 private:
  template <typename... Pieces>
  [[noreturn]] void Refuse(const Row& row, const Pieces&... pieces) const {
    throw Error(Reason::kBadRequest, absl::StrCat(file_, ":", row.line, ": ", pieces...));
  }

  void Note(const Row& row, const char* text) const {
    notes_ << "linalgctl: note: " << file_ << ":" << row.line << ": " << text << "\n";
  }

  template <typename Visit>
  void ForEachCell(const Visit& visit) const {
    for (const Row& row : data_) {
      for (size_t column = first_column_; column < end_column_; ++column)
        visit(row, column, row.cells[column]);
    }
  }

  // A line with no number in it, or one that starts with a word and is not as wide as the data. A
  // line of data with a typo in it is neither.
  bool IsPreamble(const Row& row) const {
    const auto is_word = [](std::string_view cell) {
      return !cell.empty() && !IsMeantAsNumber(cell);
    };
    if (std::ranges::none_of(row.cells, IsNumber)) return std::ranges::any_of(row.cells, is_word);
    return is_word(row.cells.front()) && row.cells.size() != data_.back().cells.size() &&
           FilledCells(row) != FilledCells(data_.back());
  }

  void SkipPreamble() {
    if (options_.header == false) return;
    // Told of a header, we take the first line as wide as the data for it, whatever it holds.
    bool header_due = options_.header.has_value();
    while (!data_.empty() && (header_due || IsPreamble(data_.front()))) {
      if (header_ != nullptr && FilledCells(*header_) == FilledCells(data_.back())) {
        Note(data_.front(),
             "read this line as a second header; if it is data, mend it (see --header and "
             "--skip-rows)");
      }
      header_ = &data_.front();
      // In a single column, the blank row under a title is saved as "".
      while (data_.size() > 2 && FilledCells(data_[1]) == 0 && IsPreamble(data_[2]))
        data_ = data_.subspan(1);
      header_due = header_due && IsPreamble(*header_) &&
                   FilledCells(*header_) < FilledCells(data_.back()) - 1;
      data_ = data_.subspan(1);
    }
  }

  // Columns that are empty from top to bottom, at either side, are a spreadsheet's margins.
  void FindColumns() {
    const Row& top = data_.front();
    first_column_ = top.cells.size();
    for (const Row& row : data_) {
      for (size_t column = 0; column < row.cells.size(); ++column) {
        if (row.cells[column].empty()) continue;
        first_column_ = std::min(first_column_, column);
        end_column_ = std::max(end_column_, column + 1);
      }
    }
    if (end_column_ == 0) Refuse(top, "column 1 is empty; expected a number");
    for (const Row& row : data_) {
      if (std::min(row.cells.size(), end_column_) == std::min(top.cells.size(), end_column_))
        continue;
      Refuse(row, "this row has ", row.cells.size(), row.cells.size() == 1 ? " cell" : " cells",
             " and line ", top.line, " has ", top.cells.size(), "; expected rows of equal length",
             table_.delimiter == ',' ? " (if the commas are decimal marks, pass --decimal comma)"
                                     : "");
    }
  }

  void CheckHeader() const {
    const auto columns = static_cast<int64_t>(end_column_ - first_column_);
    if (header_ == nullptr) return CheckForNumberedHeader();
    const int64_t names = FilledCells(*header_);
    // With spaces between cells, a title's words cannot be told from names.
    if (table_.delimiter == ' ' || names < 2) return;
    if (names == columns - 1 &&
        (header_->cells.size() < end_column_ || header_->cells[first_column_].empty())) {
      Refuse(*header_, "the header names ", names, " of ", columns,
             " columns, so the first may be row labels; remove it, or pass --skip-rows ",
             header_->line, " to read it as data");
    }
    if (names > columns && header_->cells.size() == data_.front().cells.size()) {
      Refuse(data_.front(), "a column that the header names is empty; expected a number");
    }
  }

  // pandas names columns 0, 1, 2... unless told otherwise.
  void CheckForNumberedHeader() const {
    const Row& top = data_.front();
    if (options_.header || data_.size() < 2 || top.cells.size() < 2) return;
    for (size_t column = 0; column < top.cells.size(); ++column) {
      if (top.cells[column] != absl::StrCat(column)) return;
    }
    if (std::ranges::all_of(data_[1].cells, [](std::string_view cell) { return Has(cell, '.'); })) {
      Refuse(
          top,
          "this row, 0, 1, ..., may be column numbers or data; pass --header yes or --header no");
    }
    Note(top, "read 0, 1, ... as data; if it is a header, pass --header yes");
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
      Refuse(*unsettled.first, Quoted(unsettled.second),
             " is ambiguous: its mark may be for decimals or for thousands; pass --decimal comma "
             "or --decimal point");
    }
    if (table_.delimiter == ';') {
      Note(*unsettled.first,
           "read points as decimal marks; if they mark thousands, pass --decimal comma");
    }
    return '.';
  }

  // "1,5" may be two cells or one number, and so may "1,005" and "1 005".
  void CheckCommasAreSeparators() const {
    if (options_.delimiter || options_.decimal_mark ||
        (table_.delimiter != ',' && table_.delimiter != ' '))
      return;
    if (header_ != nullptr && FilledCells(*header_) == FilledCells(data_.front())) return;
    bool may_be_one_column = table_.delimiter == ',' && end_column_ == 2 && first_column_ == 0;
    ForEachCell([&](const Row& row, size_t column, std::string_view cell) {
      may_be_one_column &= !Has(cell, '.') && (column == 0 || IsUnsigned(cell));
      if (column == 0 || cell.size() < 2 || cell[0] != '0' || !IsUnsigned(cell.substr(1, 1)))
        return;
      Refuse(row, Quoted(cell), " after a '", std::string(1, table_.delimiter),
             "' is ambiguous: it may continue the number before it; pass --decimal comma, or "
             "--delimiter if it is a cell");
    });
    const auto starts_a_group = [](const Row& row) {
      return row.cells.size() > 1 && !Has(row.cells[0], ',') && row.cells[1].find(',') == 3;
    };
    if (table_.delimiter == ' ' && std::ranges::all_of(data_, starts_a_group)) {
      Refuse(data_.front(),
             "the space is ambiguous: it may mark thousands; remove it, or pass --delimiter space");
    }
    if (may_be_one_column) {
      Note(data_.front(),
           "read two columns of integers; if the comma is a decimal mark, pass --decimal comma");
    }
  }

  const std::string& file_;
  const TableOptions& options_;
  std::ostream& notes_;
  const Rows table_;
  std::span<const Row> data_;
  const Row* header_ = nullptr;
  size_t first_column_ = 0;
  size_t end_column_ = 0;
};

}  // namespace

Tensor ReadTable(std::string_view text, const std::string& file, DType dtype,
                 const TableOptions& options, std::ostream& notes) {
  std::string digits;
  if (dtype == DType::kBool) {
    text = digits = absl::StrReplaceAll({text.data(), text.size()}, {{"true", "1"},
                                                                     {"True", "1"},
                                                                     {"TRUE", "1"},
                                                                     {"false", "0"},
                                                                     {"False", "0"},
                                                                     {"FALSE", "0"}});
  }

  if (Has(text, '\0')) {
    throw Error(Reason::kBadRequest,
                file +
                    ": it has NUL bytes, as UTF-16 text and workbooks do; expected a .npy file or "
                    "UTF-8 text, so save it as CSV UTF-8");
  }
  if (KindOf(dtype) == DTypeKind::kComplex || KindOf(dtype) == DTypeKind::kTinyFloat) {
    throw Error(Reason::kBadDtype,
                absl::StrCat(file, ": text cannot be read as ", Name(dtype),
                             "; expected bool, an integer type or a float of 16 bits or more"));
  }
  return TableReader(text, file, options, notes).Read(dtype);
}

}  // namespace linalgd::cli
