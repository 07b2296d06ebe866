#include "formats/matrix_market.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "formats/cells.h"
#include "formats/dense_matrix.h"

namespace linalgd::formats {
namespace {

// Some collections write the banner with one percent sign.
bool IsBanner(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(line, "\xEF\xBB\xBF"));
  return absl::StartsWithIgnoreCase(line, "%%MatrixMarket") ||
         absl::StartsWithIgnoreCase(line, "%MatrixMarket");
}

// Cuts a stream into lines of words, and holds only a little of it at a time.
class WordLines {
 public:
  explicit WordLines(const Stream& in) : in_(in) {}

  // Moves to the next line that is not blank. False at the end.
  bool Next() {
    words.clear();
    while (words.empty()) {
      size_t end = 0;
      // One more byte must be in hand, to tell CR from CRLF.
      while ((end = FindLineEnd()) + 1 >= buffer_.size() && Refill()) {
      }
      if (begin_ >= buffer_.size()) return false;
      ++number;
      for (const absl::string_view word :
           absl::StrSplit(absl::string_view(buffer_).substr(begin_, end - begin_),
                          absl::ByAnyChar(" \t"), absl::SkipEmpty()))
        words.push_back(word);
      begin_ = std::min(buffer_.size(), end + (buffer_.compare(end, 2, "\r\n") == 0 ? 2 : 1));
    }
    return true;
  }

  int64_t number = 0;
  std::vector<absl::string_view> words;  // Valid until the next line.

 private:
  size_t FindLineEnd() const {
    const auto is_end = [](char c) { return c == '\n' || c == '\r'; };
    return std::find_if(buffer_.begin() + begin_, buffer_.end(), is_end) - buffer_.begin();
  }

  bool Refill() {
    constexpr size_t kMaxLineBytes = 1 << 20;
    if (buffer_.size() - begin_ > kMaxLineBytes)
      RefuseLine(number + 1, "this line has more than ", kMaxLineBytes, " bytes");
    const std::string more = ReadString(in_, 1 << 16);
    if (more.empty()) return false;
    buffer_.erase(0, std::exchange(begin_, 0));
    buffer_ += more;
    return true;
  }

  const Stream& in_;
  std::string buffer_;
  size_t begin_ = 0;
};

class MatrixMarketReader {
 public:
  MatrixMarketReader(const Stream& in, const Notes& notes) : lines_(in), notes_(notes) {}

  Tensor Read(std::optional<DType> wanted, const Limit& limit) {
    ReadBanner();
    const DType dtype = ChooseDType(wanted);
    if (!NextData()) RefuseLine(lines_.number, "the file ends before the matrix's size");
    ExpectWords(coordinate_ ? 3 : 2,
                coordinate_ ? "rows, columns and entries" : "rows and columns");
    const int64_t rows = Count(0);
    const int64_t columns = Count(1);
    if (symmetry_ != kGeneral && rows != columns)
      RefuseLine(lines_.number, "the size is ", rows, " by ", columns,
                 "; its symmetry needs a square");
    DenseMatrix matrix(dtype, rows, columns, limit);
    if (coordinate_) {
      entries_ = Count(2);
    } else if (symmetry_ == kGeneral) {
      entries_ = rows * columns;
    } else {
      entries_ = rows * (rows - 1) / 2 + (symmetry_ == kSkew ? 0 : rows);
    }
    coordinate_ ? ReadCoordinates(matrix) : ReadArray(matrix, rows);
    if (NextData())
      RefuseLine(lines_.number, "this line is past the ", entries_, " entries that the size gives");
    return matrix.tensor();
  }

 private:
  enum Field : uint8_t { kReal, kDouble, kInteger, kUnsigned, kComplex, kPattern };
  enum Symmetry : uint8_t { kGeneral, kSymmetric, kSkew, kHermitian };

  // The place of one of the banner's words among its `choices`.
  int Choice(size_t word, std::initializer_list<const char*> choices) const {
    const std::string text = absl::AsciiStrToLower(lines_.words[word]);
    const auto* found = std::ranges::find(choices, text);
    if (found != choices.end()) return static_cast<int>(found - choices.begin());
    RefuseLine(lines_.number, "the banner has ", Quoted(text), "; expected ",
               absl::StrJoin(choices, " or "));
  }

  void ReadBanner() {
    if (!lines_.Next() || !IsBanner(lines_.words[0]) || lines_.words.size() != 5) {
      RefuseLine(std::max<int64_t>(lines_.number, 1),
                 "expected Matrix Market's banner on the first line, such as '%%MatrixMarket "
                 "matrix coordinate real general'");
    }
    Choice(1, {"matrix"});
    coordinate_ = Choice(2, {"array", "coordinate"}) == 1;
    field_ = static_cast<Field>(
        Choice(3, {"real", "double", "integer", "unsigned-integer", "complex", "pattern"}));
    symmetry_ =
        static_cast<Symmetry>(Choice(4, {"general", "symmetric", "skew-symmetric", "hermitian"}));
    if (field_ == kPattern && !coordinate_)
      RefuseLine(lines_.number, "a pattern has no values, so it cannot be an array");
  }

  DType ChooseDType(std::optional<DType> wanted) const {
    const DType dtype = wanted.value_or(field_ == kInteger    ? DType::kInt64
                                        : field_ == kUnsigned ? DType::kUint64
                                                              : DType::kFloat64);
    if (field_ == kComplex && KindOf(dtype) != DTypeKind::kComplex) {
      Refuse(Reason::kBadDtype,
             "it is complex, and there is no complex128; to round it, give linalgctl --dtype "
             "complex64");
    }
    if (KindOf(dtype) == DTypeKind::kTinyFloat)
      Refuse(Reason::kBadDtype, "Matrix Market cannot be read as ", Name(dtype));
    return dtype;
  }

  bool NextData() {
    while (lines_.Next()) {
      if (IsBanner(lines_.words[0]))
        RefuseLine(lines_.number, "a second matrix starts here; expected one in each file");
      if (lines_.words[0][0] != '%') return true;
    }
    return false;
  }

  void ExpectWords(size_t count, const char* what) const {
    if (lines_.words.size() == count) return;
    RefuseLine(lines_.number, "this line is ", Quoted(absl::StrJoin(lines_.words, " ")),
               "; expected ", count, count == 1 ? " number: " : " numbers: ", what);
  }

  int64_t Count(size_t word) const {
    if (int64_t count = 0; absl::SimpleAtoi(lines_.words[word], &count) && count >= 0) return count;
    RefuseLine(lines_.number, Quoted(std::string(lines_.words[word])),
               " is not a size or an index");
  }

  size_t ValueWords() const { return field_ == kPattern ? 0 : field_ == kComplex ? 2 : 1; }

  void NextEntry(int64_t done) {
    if (!NextData())
      RefuseLine(lines_.number, "the file ends after ", done, " of its ", entries_, " entries");
    ExpectWords(ValueWords() + (coordinate_ ? 2 : 0), !coordinate_ ? "a value"
                                                      : field_ == kPattern
                                                          ? "a row and a column"
                                                          : "a row, a column and a value");
  }

  // Column by column; with a symmetry, only below the diagonal and perhaps on it.
  void ReadArray(DenseMatrix& matrix, int64_t rows) {
    const auto first_row = [&](int64_t column) {
      return symmetry_ == kGeneral ? 0 : column + (symmetry_ == kSkew ? 1 : 0);
    };
    for (int64_t done = 0, column = 0, row = first_row(0); done < entries_; ++done) {
      NextEntry(done);
      Store(matrix, row, column);
      if (++row == rows) row = first_row(++column);
    }
  }

  void ReadCoordinates(DenseMatrix& matrix) {
    bool above = false;
    bool below = false;
    for (int64_t done = 0; done < entries_; ++done) {
      NextEntry(done);
      const int64_t row = Count(0) - 1;
      const int64_t column = Count(1) - 1;
      const auto entry = [&] { return absl::StrCat("entry (", row + 1, ", ", column + 1, ")"); };
      if (!matrix.Contains(row, column)) {
        RefuseLine(lines_.number, entry(), " is outside ", ToString(matrix.tensor().spec.shape),
                   "; indices start at 1");
      }
      above |= row < column;
      below |= row > column;
      const int64_t repeats = matrix.repeats();
      Store(matrix, row, column);
      if (matrix.repeats() == repeats) continue;
      if (symmetry_ != kGeneral && row != column && above && below) {
        RefuseLine(lines_.number, entry(),
                   " is already known from its mirror image; give one triangle, or write "
                   "'general' in the banner");
      }
      if (repeats == 0)
        notes_(lines_.number, entry() + " is repeated; repeated entries are summed");
    }
  }

  void Store(DenseMatrix& matrix, int64_t row, int64_t column) const {
    const DType dtype = matrix.tensor().spec.dtype;
    for (int part = 0; part < (field_ == kComplex ? 2 : 1); ++part) {
      const std::string word(field_ == kPattern ? "1" : lines_.words[part + (coordinate_ ? 2 : 0)]);
      const std::optional<std::string> text = Normalize(word, '.');
      if (!text || word.find(',') != std::string::npos)
        RefuseLine(lines_.number, "the value is ", Quoted(word), "; expected a number");
      const std::optional<Number> value = ToNumber(*text, dtype);
      const auto add = [&](int64_t i, int64_t j, const std::optional<Number>& number) {
        if (number && matrix.Add(i, j, part, *number)) return;
        RefuseLine(lines_.number, Name(dtype), " cannot hold the element that ", Quoted(word),
                   " makes; give linalgctl another --dtype");
      };
      add(row, column, value);
      if (symmetry_ == kGeneral || row == column) continue;
      const bool negate = symmetry_ == kSkew || (symmetry_ == kHermitian && part == 1);
      add(column, row, negate ? Negated(*value) : value);
    }
  }

  WordLines lines_;
  const Notes& notes_;
  bool coordinate_ = false;
  Field field_ = kReal;
  Symmetry symmetry_ = kGeneral;
  int64_t entries_ = 0;
};

}  // namespace

bool HasMatrixMarketBanner(std::string_view head) {
  for (const absl::string_view line :
       absl::StrSplit(absl::string_view(head.data(), head.size()), absl::ByAnyChar("\r\n"))) {
    if (IsBanner(line)) return true;
  }
  return false;
}

Tensor ReadMatrixMarket(const Stream& in, std::optional<DType> dtype, const Limit& limit,
                        const Notes& notes) {
  return MatrixMarketReader(in, notes).Read(dtype, limit);
}

void CheckFitsMatrixMarket(const TensorSpec& spec) {
  const bool tiny = KindOf(spec.dtype) == DTypeKind::kTinyFloat;
  if (!tiny && spec.rank() <= 2) return;
  Refuse(tiny ? Reason::kBadDtype : Reason::kBadShape, "Matrix Market cannot hold ", ToString(spec),
         "; write it as .safetensors");
}

void WriteMatrixMarket(const Tensor& tensor, std::ostream& out) {
  const TensorSpec& spec = tensor.spec;
  CheckFitsMatrixMarket(spec);
  const bool complex = KindOf(spec.dtype) == DTypeKind::kComplex;
  const int64_t rows = spec.rank() > 0 ? spec.shape[0] : 1;
  const int64_t columns = spec.rank() > 1 ? spec.shape[1] : 1;
  out << "%%MatrixMarket matrix array "
      << (complex                        ? "complex"
          : HoldsDoubles(spec.dtype)     ? "real"
          : spec.dtype == DType::kUint64 ? "unsigned-integer"
                                         : "integer")
      << " general\n"
      << rows << " " << columns << "\n";
  for (int64_t i = 0; i < rows * columns; ++i) {
    const int64_t element = i % rows * columns + i / rows;
    if (complex) out << FormatNumber(tensor, 2 * element) << ' ';
    out << FormatNumber(tensor, complex ? 2 * element + 1 : element) << '\n';
  }
}

}  // namespace linalgd::formats
