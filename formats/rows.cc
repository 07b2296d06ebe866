#include "formats/rows.h"

#include <algorithm>

#include "formats/cells.h"

namespace linalgd::formats {
namespace {

constexpr std::string_view kBlank = " \t";
constexpr size_t kLinesSampled = 200;

struct Line {
  int64_t number;
  std::string_view text;
};

std::string_view Trim(std::string_view text, std::string_view padding = kBlank) {
  const size_t first = text.find_first_not_of(padding);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(padding) - first + 1);
}

void Skip(int64_t line, SkippedLines& skipped) {
  skipped.first = skipped.count++ == 0 ? line : std::min(skipped.first, line);
}

// The first line, which goes on past a line break inside a short quoted name or label.
std::string_view FirstLine(std::string_view text) {
  constexpr size_t kLongestRest = 200;
  constexpr std::string_view kAroundCells = ",;|\t \r\n";
  const auto is_edge = [&](size_t at) {
    return at >= text.size() || kAroundCells.find(text[at]) != std::string_view::npos;
  };
  std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  bool open = std::ranges::count(line, '"') % 2 == 1 && !Trim(line).starts_with('#');
  while (open && is_edge(line.rfind('"') - 1)) {
    const size_t rest = text.substr(line.size(), kLongestRest).find('"');
    if (rest == std::string_view::npos || !is_edge(line.size() + rest + 1)) break;
    const size_t closing = line.size() + rest;
    line = text.substr(0, text.find_first_of("\r\n", closing));
    open = std::ranges::count(line.substr(closing + 1), '"') % 2 == 1;
  }
  return line;
}

// Tells `table` of the comments and the rows of separators that it leaves out, and `gaps` of the
// blank lines between the others.
std::vector<Line> ContentLines(std::string_view text, int64_t skip_lines, Rows& table,
                               SkippedLines& gaps) {
  std::vector<Line> lines;
  SkippedLines blanks;
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line =
        number > skip_lines ? FirstLine(text) : text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(text.size(), 1));
    if (number <= skip_lines) continue;
    const std::string_view trimmed = Trim(line);
    if (trimmed.starts_with('#') && !StartsWithSpreadsheetError(trimmed)) {
      Skip(number, table.comments);
    } else if (Trim(line, " ").empty()) {
      if (!lines.empty()) Skip(number, blanks);
    } else if (Trim(line, " \t,;|").empty()) {
      Skip(number, table.empty_rows);  // A spreadsheet saves one as its separators alone.
    } else {
      lines.push_back({number, line});
      number += std::ranges::count(line, '\n');
      gaps = blanks;
    }
  }
  return lines;
}

std::vector<std::string_view> SplitCells(std::string_view line, char delimiter) {
  std::vector<std::string_view> cells;
  bool quoted = false;
  size_t begin = 0;
  for (size_t i = 0; i <= line.size(); ++i) {
    const bool at_end = i == line.size();
    if (!at_end && line[i] == '"') quoted = !quoted;
    const bool splits =
        at_end || (!quoted && (line[i] == delimiter || (delimiter == ' ' && line[i] == '\t')));
    if (!splits) continue;
    std::string_view cell = Trim(line.substr(begin, i - begin));
    begin = i + 1;
    if (cell.empty() && delimiter == ' ') continue;
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"')
      cell = Trim(cell.substr(1, cell.size() - 2));
    cells.push_back(cell);
  }
  return cells;
}

// The candidate that cuts the most lines into several cells, all of them numbers but for a label.
// Titles and bad rows count for none. On a tie the earlier wins: "1,5;2,5" and "1, 2" each suit
// only one, but "1,2" under a space would be a lone decimal.
char FindDelimiter(const std::vector<Line>& lines, std::optional<char> decimal_mark) {
  const size_t step = lines.size() / kLinesSampled + 1;
  char best = ' ';
  std::pair<int, int> best_score;
  for (const char candidate : {';', '|', '\t', ',', ' '}) {
    if (candidate == decimal_mark) continue;
    std::pair<int, int> score;  // Lines that are all numbers, then numbers.
    for (size_t i = 0; i < lines.size(); i += step) {
      const std::vector<std::string_view> cells = SplitCells(lines[i].text, candidate);
      if (cells.size() < 2) continue;
      const auto numbers = static_cast<int>(std::ranges::count_if(cells, IsNumber));
      const auto blanks = std::ranges::count(cells, std::string_view());
      const int labels = numbers > 0 && IsLabel(cells[0]) ? 1 : 0;
      score.first += labels + numbers + blanks == std::ssize(cells) ? 1 : 0;
      score.second += numbers;
    }
    const bool better = score.first > 0 || best_score.first > 0 ? score.first > best_score.first
                                                                : score > best_score;
    if (better) {
      best = candidate;
      best_score = score;
    }
  }
  return best;
}

}  // namespace

Rows SplitRows(std::string_view text, int64_t skip_lines, std::optional<char> delimiter,
               std::optional<char> decimal_mark) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  Rows table;
  SkippedLines gaps;
  const std::vector<Line> lines = ContentLines(text, skip_lines, table, gaps);
  table.delimiter = delimiter ? *delimiter : FindDelimiter(lines, decimal_mark);
  table.rows.reserve(lines.size());
  for (const Line& line : lines) {
    std::vector<std::string_view> cells = SplitCells(line.text, table.delimiter);
    // A lone "" is how a missing value in a single column is written, so that one stays.
    if (cells.size() > 1 && std::ranges::count(cells, std::string_view()) == std::ssize(cells)) {
      Skip(line.number, table.empty_rows);
      continue;
    }
    const std::string_view trimmed = Trim(line.text);
    table.rows.push_back({line.number, std::move(cells), line.text.starts_with(' '),
                          trimmed.starts_with('"'), std::ranges::count(trimmed, '"') / 2});
  }
  // In a single column, a spreadsheet's empty cell is a blank line.
  if (table.empty_rows.count == 0 && !table.rows.empty() && table.rows.back().cells.size() == 1)
    table.empty_rows = gaps;
  return table;
}

int64_t MemoryOfRows(std::string_view text, std::optional<char> delimiter) {
  // A vector that grows may hold twice what it needs.
  constexpr int64_t kCellBytes = 2 * sizeof(std::string_view);
  constexpr int64_t kRowBytes = 2 * sizeof(Line) + sizeof(Row) + kCellBytes;
  int64_t bytes = 0;
  char before = 0;
  for (const char c : text) {
    if (c == '\r' || (c == '\n' && before != '\r')) {
      bytes += kRowBytes;
    } else if (c == ' ' ? before != ' '
                        : c == ',' || c == ';' || c == '|' || c == '\t' || c == delimiter) {
      bytes += kCellBytes;
    }
    before = c;
  }
  return bytes;
}

}  // namespace linalgd::formats
