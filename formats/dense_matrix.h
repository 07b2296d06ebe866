// Makes a dense matrix from the entries of a sparse one.
#pragma once

#include <cstdint>

#include "core/elements.h"
#include "formats/reading.h"

namespace linalgd::formats {

class DenseMatrix {
 public:
  // All zeros. Throws TOO_LARGE before it takes any memory.
  DenseMatrix(DType dtype, int64_t rows, int64_t columns, const Limit& limit);

  const Tensor& tensor() const { return tensor_; }
  // The numbers in an element: 2 if it is complex, and otherwise 1.
  int parts() const { return KindOf(tensor_.spec.dtype) == DTypeKind::kComplex ? 2 : 1; }
  bool Contains(int64_t row, int64_t column) const;
  // How many times Add has met a value other than zero.
  int64_t repeats() const { return repeats_; }

  // The element must be in the matrix. False if the dtype cannot hold the sum.
  [[nodiscard]] bool Add(int64_t row, int64_t column, int part, Number number);

 private:
  Tensor tensor_;
  int64_t repeats_ = 0;
};

// The negative of a number, if an integer has one. Zero stays positive.
std::optional<Number> Negated(Number number);

}  // namespace linalgd::formats
