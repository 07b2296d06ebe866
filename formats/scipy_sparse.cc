#include "formats/scipy_sparse.h"

#include <set>

#include "formats/dense_matrix.h"
#include "formats/npy.h"

namespace linalgd::formats {
namespace {

using OpenArray = std::function<Stream(const char*)>;

void ExpectConsistent(bool holds) {
  if (!holds) Refuse(Reason::kBadRequest, "the sparse matrix's arrays contradict one another");
}

// An array of signed integers, whatever its rank.
class Indices {
 public:
  explicit Indices(Tensor tensor) : tensor_(std::move(tensor)) {
    ExpectConsistent(KindOf(tensor_.spec.dtype) == DTypeKind::kSigned);
  }

  int64_t size() const { return tensor_.spec.elements(); }
  int64_t operator[](int64_t i) const { return std::get<int64_t>(GetNumber(tensor_, i)); }

 private:
  Tensor tensor_;
};

class SparseReader {
 public:
  SparseReader(const OpenArray& open, const Limit& limit)
      : open_(open),
        limit_(limit),
        shape_(ReadShape()),
        matrix_(ReadNpySpec(open("data")).dtype, shape_[0], shape_[1], limit),
        data_(ReadNpy(open("data"), std::nullopt, limit)) {}

  Tensor Read() {
    // Its one element is a string, in bytes or in UTF-32, and ends the file.
    std::string format = ReadString(open_("format"), 1024);
    std::erase(format, '\0');
    format.erase(0, format.rfind('\n') + 1);
    if (format == "csr" || format == "csc" || format == "bsr") {
      ExpectConsistent(data_.spec.rank() == (format == "bsr" ? 3 : 1));
      ReadCompressed(/*by_columns=*/format == "csc");
    } else if (format == "coo") {
      ReadCoordinates();
    } else if (format == "dia") {
      ReadDiagonals();
    } else {
      Refuse(Reason::kBadRequest, "the sparse format is ", Quoted(format),
             "; expected csr, csc, bsr, coo or dia");
    }
    return matrix_.tensor();
  }

 private:
  Indices ReadIndices(const char* name) const {
    return Indices(ReadNpy(open_(name), std::nullopt, limit_));
  }

  Indices ReadShape() const {
    Indices shape = ReadIndices("shape");
    if (shape.size() == 2) return shape;
    Refuse(Reason::kBadShape, "the sparse array has rank ", shape.size(),
           "; expected a matrix, so save its toarray()");
  }

  void Add(int64_t row, int64_t column, int64_t element) {
    ExpectConsistent(matrix_.Contains(row, column));
    for (int part = 0; part < matrix_.parts(); ++part) {
      if (matrix_.Add(row, column, part, GetNumber(data_, element * matrix_.parts() + part)))
        continue;
      Refuse(Reason::kBadDtype, "the sum of the entries at (", row, ", ", column, ") overflows ",
             Name(data_.spec.dtype));
    }
  }

  // CSR and CSC are BSR with blocks of one element.
  void ReadCompressed(bool by_columns) {
    const Shape& blocks = data_.spec.shape;
    const int64_t height = blocks.size() == 3 ? blocks[1] : 1;
    const int64_t width = blocks.size() == 3 ? blocks[2] : 1;
    ExpectConsistent(height > 0 && width > 0);
    const Indices starts = ReadIndices("indptr");
    const Indices indices = ReadIndices("indices");
    const int64_t majors = shape_[by_columns ? 1 : 0] / height;
    const int64_t minors = shape_[by_columns ? 0 : 1] / width;
    ExpectConsistent(starts.size() - 1 == majors && starts[0] == 0 && indices.size() == blocks[0]);
    for (int64_t major = 0; major < majors; ++major) {
      const int64_t end = starts[major + 1];
      ExpectConsistent(starts[major] <= end && end <= blocks[0]);
      for (int64_t block = starts[major]; block < end; ++block) {
        const int64_t minor = indices[block];
        ExpectConsistent(minor >= 0 && minor < minors);
        for (int64_t k = 0; k < height * width; ++k) {
          const int64_t i = major * height + k / width;
          const int64_t j = minor * width + k % width;
          Add(by_columns ? j : i, by_columns ? i : j, block * height * width + k);
        }
      }
    }
  }

  void ReadCoordinates() {
    const Indices rows = ReadIndices("row");
    const Indices columns = ReadIndices("col");
    const int64_t count = data_.spec.elements();
    ExpectConsistent(rows.size() == count && columns.size() == count);
    for (int64_t k = 0; k < count; ++k) Add(rows[k], columns[k], k);
  }

  // Each row of the data is a diagonal, placed by column and padded at either end.
  void ReadDiagonals() {
    const Indices offsets = ReadIndices("offsets");
    ExpectConsistent(data_.spec.rank() == 2 && data_.spec.shape[0] == offsets.size());
    const int64_t length = data_.spec.shape[1];
    for (int64_t k = 0; k < data_.spec.elements(); ++k) {
      const int64_t column = k % length;
      int64_t row = 0;
      if (!__builtin_sub_overflow(column, offsets[k / length], &row) &&
          matrix_.Contains(row, column))
        Add(row, column, k);
    }
  }

  const OpenArray& open_;
  const Limit& limit_;
  const Indices shape_;
  DenseMatrix matrix_;  // Before the entries, so that one too large is refused unread.
  const Tensor data_;
};

}  // namespace

bool IsScipySparse(const std::vector<std::string>& names) {
  std::set<std::string> rest(names.begin(), names.end());
  if (rest.erase("format") + rest.erase("shape") + rest.erase("data") < 3) return false;
  for (const char* name : {"indices", "indptr", "row", "col", "coords", "offsets", "_is_array"})
    rest.erase(name);
  return rest.empty();
}

Tensor ReadScipySparse(const OpenArray& open, const Limit& limit) {
  return SparseReader(open, limit).Read();
}

}  // namespace linalgd::formats
