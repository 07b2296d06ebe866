#include "formats/table_layout.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "formats/cells.h"

namespace linalgd::formats {
namespace {

int64_t FilledCells(const Row& row) {
  return std::ssize(row.cells) - std::ranges::count(row.cells, std::string_view());
}
size_t FirstFilled(const Row& row) {
  return std::ranges::find_if_not(row.cells, &std::string_view::empty) - row.cells.begin();
}
std::string_view CellAt(const Row& row, size_t column) {
  return column < row.cells.size() ? row.cells[column] : "";
}
bool StartsWithLabel(const Row& row) { return IsLabel(CellAt(row, FirstFilled(row))); }

// A quoted cell is text, unless its quotes are there to protect a comma.
bool HasComma(std::string_view cell) { return cell.find(',') != cell.npos; }
bool QuotesOnlyItsLabel(const Row& row) {
  return row.starts_quoted && row.quoted_cells == 1 && !HasComma(row.cells.front());
}
bool QuotesEveryName(const Row& row) {
  return row.quoted_cells == std::ssize(row.cells) && std::ranges::none_of(row.cells, HasComma);
}

bool IsSummary(std::string_view label) {
  const std::string word = absl::AsciiStrToLower(std::string(label));
  return word.find("total") != word.npos || word == "sum" || word == "all" || word == "mean" ||
         word == "average";
}

// Whether its cells from `first` on are 0, 1, 2..., as pandas names columns unless told otherwise.
bool IsNumbered(const Row& row, size_t first) {
  for (size_t column = first; column < row.cells.size(); ++column) {
    if (row.cells[column] != absl::StrCat(column - first)) return false;
  }
  return first < row.cells.size();
}

// One column of some rows, and the signs that it holds their labels.
struct Column {
  template <typename Test>
  bool All(const Test& test) const {
    return std::ranges::all_of(rows, [&](const Row& row) { return test(CellAt(row, index)); });
  }
  bool CountsFrom(int64_t next) const {
    return All([&](std::string_view cell) { return cell == absl::StrCat(next++); });
  }
  bool Counts() const { return CountsFrom(0) || CountsFrom(1); }
  // Words, dates, or the row names that R quotes.
  bool IsText() const { return All(IsLabel) || std::ranges::all_of(rows, QuotesOnlyItsLabel); }

  std::span<const Row> rows;
  size_t index;
};

class LayoutFinder : TableLayout {
 public:
  LayoutFinder(const Rows& table, const TableOptions& options, const Notes& notes)
      : TableLayout{table.rows}, table_(table), options_(options), notes_(notes) {}

  TableLayout Find() {
    SkipPreamble();
    if (data.empty()) Refuse(Reason::kBadRequest, "it has no rows of numbers");
    CheckNoRowPassedForHeader();
    TakeNumericHeader();
    FindColumns();
    const size_t margin = first_column;
    first_column += CountLabelColumns();
    labelled = first_column > margin;
    CheckHeader(first_column - margin);
    NoteWhatIsLeftOut(margin);
    return *this;
  }

 private:
  // A line with no number in it, or one that starts with a word and is not as wide as the data. A
  // line of data with a typo, a label or missing values is neither.
  bool IsPreamble(const Row& row) const {
    if (std::ranges::none_of(row.cells, IsNumber)) {
      const bool all_missing =
          row.cells.size() > 1 && std::ranges::all_of(std::span(row.cells).subspan(1), IsMissing);
      return !all_missing && std::ranges::any_of(row.cells, IsWord);
    }
    return IsWord(row.cells.front()) && !StartsWithLabel(data.back()) &&
           row.cells.size() != data.back().cells.size() &&
           FilledCells(row) != FilledCells(data.back());
  }

  void SkipPreamble() {
    if (options_.header == false) return;
    // Told of a header, we take the first line as wide as the data for it, whatever it holds.
    bool header_due = options_.header.has_value();
    while (!data.empty() && (header_due || IsPreamble(data.front()))) {
      header_ = &data.front();
      // In a single column, the blank row under a title is saved as "".
      while (data.size() > 2 && FilledCells(data[1]) == 0 && IsPreamble(data[2]))
        data = data.subspan(1);
      header_due = header_due && IsPreamble(*header_) &&
                   FilledCells(*header_) < FilledCells(data.back()) - 1;
      data = data.subspan(1);
    }
  }

  // Under the columns' names, a label beside empty cells is a row of missing values.
  void CheckNoRowPassedForHeader() const {
    const Row& top = data.front();
    if (!StartsWithLabel(top)) return;
    bool named = false;
    for (const Row& row : std::span(table_.rows.data(), &top)) {
      if (row.cells.size() != top.cells.size()) continue;
      if (named && FilledCells(row) == 1 && FirstFilled(row) == FirstFilled(top)) {
        RefuseLine(row.line,
                   "this row has a label and no numbers (write nan for missing ones; if it is not "
                   "data, pass --skip-rows ",
                   row.line, ")");
      }
      named = !row.cells.back().empty();
    }
  }

  // A line of numbers is a header if it alone is quoted, or has a gap above a column of labels.
  void TakeNumericHeader() {
    if (options_.header || data.size() < 2) return;
    const Row& top = data[0];
    const Row& next = data[1];
    if (header_ != nullptr && table_.delimiter != ' ' && FilledCells(*header_) == FilledCells(next))
      return;
    if (QuotesEveryName(top) && top.cells.size() == next.cells.size() &&
        std::ranges::none_of(data.subspan(1), &Row::quoted_cells)) {
      header_ = &top;
      data = data.subspan(1);
      return;
    }
    if (options_.row_labels == false) return;
    const Column labels{data.subspan(1), FirstFilled(next)};
    const bool is_short = top.cells.size() + 1 == next.cells.size();
    const bool has_gap = top.cells.size() == next.cells.size() && FirstFilled(top) > labels.index;
    if (!is_short && !has_gap) return;
    const bool numbered = IsNumbered(top, FirstFilled(top));
    if (options_.row_labels || labels.IsText() ||
        (has_gap ? numbered || (data.size() > 2 && FirstFilled(top) == labels.index + 1 &&
                                labels.CountsFrom(0))
                 : numbered && (labels.Counts() || (top.indented && !next.indented)))) {
      header_ = &top;
      data = labels.rows;
    }
  }

  // Columns that are empty from top to bottom, at either side, are a spreadsheet's margins.
  void FindColumns() {
    const Row& top = data.front();
    first_column = top.cells.size();
    for (const Row& row : data) {
      for (size_t column = 0; column < row.cells.size(); ++column) {
        if (row.cells[column].empty()) continue;
        first_column = std::min(first_column, column);
        end_column = std::max(end_column, column + 1);
      }
    }
    if (end_column == 0) RefuseLine(top.line, "column 1 is empty; expected a number");
    for (const Row& row : data) {
      if (std::min(row.cells.size(), end_column) == std::min(top.cells.size(), end_column))
        continue;
      const bool top_is_odd = &row == &data[1] && row.cells.size() == data.back().cells.size();
      RefuseLine(row.line, "this row has ", row.cells.size(),
                 row.cells.size() == 1 ? " cell" : " cells", " and line ", top.line, " has ",
                 top.cells.size(), "; expected rows of equal length",
                 top_is_odd ? absl::StrCat(" (if line ", top.line,
                                           " is not data, pass --skip-rows ", top.line, ")")
                            : "",
                 table_.delimiter == ',' && std::ranges::all_of(top.cells, IsNumber)
                     ? " (if the commas are decimal marks, pass --decimal comma)"
                     : "");
    }
  }

  // How many columns at the left the header leaves without a name, if it names all the others.
  size_t UnnamedColumns() const {
    if (header_ == nullptr) return 0;
    const auto names = static_cast<size_t>(FilledCells(*header_));
    if (header_->cells.size() < end_column) return names + 1 == columns() ? 1 : 0;
    const size_t first_name = FirstFilled(*header_);
    const bool to_the_end = first_name < end_column && first_name + names >= end_column;
    return first_name > first_column && to_the_end ? first_name - first_column : 0;
  }

  // How many columns at the left have only labels, short of all the columns.
  size_t WordColumns() const {
    size_t count = 0;
    while (count + 1 < columns() && Column{data, first_column + count}.All(IsLabel)) ++count;
    return count;
  }

  size_t CountLabelColumns() const {
    if (options_.row_labels == false) return 0;
    const size_t unnamed = UnnamedColumns();
    if (options_.row_labels) {
      if (columns() > 1) return std::max({unnamed, WordColumns(), size_t{1}});
      if (options_.shared) return 0;
      RefuseLine(data.front().line, "there is one column, so no numbers stand beside the labels");
    }
    if (columns() < 2) return 0;
    const Column first{data, first_column};
    const std::string_view name = header_ != nullptr ? CellAt(*header_, first_column) : "";
    // pandas saves that name for an index that it has once read as a column.
    if (name == "Unnamed: 0" || first.All(IsLabel))
      return std::max({unnamed, WordColumns(), size_t{1}});
    if (first.IsText() && (unnamed == 1 || header_ == nullptr)) return 1;
    if (unnamed == 0) return 0;

    // One name, or words between spaces, may be a title instead.
    const bool may_be_title = table_.delimiter == ' ' || FilledCells(*header_) < 2;
    const bool has_gap = header_->cells.size() >= end_column;
    const bool numbered = IsNumbered(*header_, FirstFilled(*header_));
    const Column last{data, first_column + unnamed - 1};
    if (has_gap &&
        (last.All(IsDigits) || last.All(IsLabel) || (unnamed == 1 && (!may_be_title || numbered))))
      return unnamed;
    if (!has_gap && header_->indented && !data.front().indented &&
        (first.All(IsDigits) || columns() > 2))
      return 1;
    if (!has_gap && (header_->cells[0] == "V1" || (first.Counts() && (!may_be_title || numbered))))
      return 1;
    if (may_be_title && !has_gap) return 0;
    RefuseLine(
        header_->line, "the header names ", FilledCells(*header_), " of ", columns(),
        " columns, so the first may be row labels; pass --row-labels yes or --row-labels no");
  }

  void CheckHeader(size_t label_columns) {
    if (header_ == nullptr) return CheckForMissedHeader();
    const auto names = static_cast<size_t>(FilledCells(*header_));
    columns_are_named = names >= columns() && names <= columns() + label_columns;
    // With spaces between cells, a title's words cannot be told from names.
    if (table_.delimiter != ' ' && header_->cells.size() == data.front().cells.size() &&
        !CellAt(*header_, end_column).empty()) {
      RefuseLine(data.front().line,
                 "a column that the header names is empty; expected a number (write nan for a "
                 "missing one)");
    }
  }

  void CheckForMissedHeader() const {
    const Row& top = data.front();
    if (options_.header || data.size() < 2) return;
    const auto numbers = [&](const Row& row) {
      return std::span(row.cells).subspan(first_column, columns());
    };
    const bool numbered = IsNumbered(top, first_column);
    const auto has_point = [](std::string_view cell) { return cell.find('.') != cell.npos; };
    // Names such as "2019,2020" look just like a row, but for the points in the next.
    const bool stands_out = (labelled || columns() > 1) &&
                            std::ranges::all_of(numbers(top), IsDigits) &&
                            std::ranges::all_of(numbers(data[1]), has_point);
    if (stands_out && (labelled || (numbered && table_.delimiter != ' '))) {
      RefuseLine(top.line,
                 "this row may be the columns' names or data; pass --header yes or --header no");
    }
    if (stands_out || numbered || (labelled && !options_.row_labels))
      notes_(top.line, "read this line as data; if it is a header, --header yes drops it");
  }

  void NoteSkipped(const SkippedLines& lines, const char* kind, const char* advice) const {
    if (lines.count == 0) return;
    notes_(lines.first,
           absl::StrCat("skipped this ", kind,
                        lines.count > 1 ? absl::StrCat(" and ", lines.count - 1, " more") : "",
                        advice));
  }

  void NoteWhatIsLeftOut(size_t margin) const {
    const Row& top = data.front();
    const int64_t above = &top - table_.rows.data();
    // The header that the option meant may be another table's, or be written as a comment.
    const bool told_of_header = options_.header && !options_.shared && table_.comments.count == 0;
    const bool told_of_labels = options_.row_labels && !options_.shared;
    const char* const caution =
        options_.shared && (options_.header || options_.row_labels)
            ? "; the options apply to every table, but linalgctl put reads one alone"
            : "";
    if (above > 1 || (above == 1 && !told_of_header)) {
      const std::string delimiter(1, table_.delimiter);
      const std::vector<std::string> cells(header_->cells.begin(), header_->cells.end());
      notes_(header_->line,
             absl::StrCat("took ", Quoted(absl::StrJoin(cells, delimiter), 40),
                          above > 1 ? " and the lines above it" : "",
                          " for a header; if it is data, mend it (see --header and --skip-rows)",
                          caution));
    }
    const Column first{data, margin};
    const size_t labels = first_column - margin;
    if (labels > 1 || (labels == 1 && !told_of_labels)) {
      notes_(top.line,
             absl::StrCat("took column ", margin + 1,
                          labels > 1 ? absl::StrCat(" to column ", first_column) : "",
                          " for row labels; if it is data, pass --row-labels no", caution));
    } else if (!options_.row_labels && columns() > 1 &&
               (header_ != nullptr ? data.size() > 1 && first.Counts()
                                   : data.size() > 2 && first.CountsFrom(0))) {
      notes_(top.line,
             absl::StrCat("read column ", margin + 1,
                          " as data, though it counts the rows; --row-labels yes drops it"));
    } else if (!options_.row_labels && UnnamedColumns() == 1) {
      notes_(
          top.line,
          absl::StrCat("read column ", margin + 1,
                       " as data, though the header is one name short; --row-labels yes drops it"));
    }
    if (labelled && IsSummary(data.back().cells[margin]))
      notes_(data.back().line, "read this row as data, though its label suggests a summary");
    const auto has_margin = [&](const Row& row) { return row.cells.size() > end_column; };
    if (margin > 0 || std::ranges::any_of(data, has_margin))
      notes_(top.line, "skipped the empty columns at the side; write nan for missing values");
    NoteSkipped(table_.comments, "comment", "");
    NoteSkipped(table_.empty_rows, "empty row", "; write nan for missing values");
  }

  const Rows& table_;
  const TableOptions& options_;
  const Notes& notes_;
  const Row* header_ = nullptr;
};

}  // namespace

TableLayout FindLayout(const Rows& table, const TableOptions& options, const Notes& notes) {
  return LayoutFinder(table, options, notes).Find();
}

}  // namespace linalgd::formats
