// Copies between strided arrays and dense ones. Strides count elements, one for each axis, and may
// be zero or negative.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "core/tensor.h"

namespace linalgd {

// The strides of a dense row-major array.
Shape DenseStrides(const Shape& shape);

// Drops the axes of size 1 and joins the neighbours that are one run in every array, which leaves
// the order of the elements as it was. At least one axis remains.
void MergeAxes(Shape& shape, std::span<Shape> strides);

// Names memory that it does not own. Ranges count elements in row-major order, and are not empty.
class StridedArray {
 public:
  StridedArray(std::byte* first, int width, Shape shape, Shape strides);

  bool is_constant() const { return shape_.size() == 1 && strides_[0] == 0; }
  // How many of `count` to take at once, so as to end with a row if the rows are long runs.
  int64_t WithinLongRun(int64_t first, int64_t count) const;
  // The range's address if it is one run in memory, else null.
  std::byte* Run(int64_t first, int64_t count) const;
  void Gather(int64_t first, int64_t count, std::byte* to) const;
  void Scatter(int64_t first, int64_t count, const std::byte* from) const;

 private:
  template <typename Visit>
  void ForEachRow(int64_t first, int64_t count, const Visit& visit) const;

  std::byte* data_;
  int width_;
  Shape shape_;
  Shape strides_;
};

// Fills `dense` from the array whose element 0 is at `first`.
void Gather(const std::byte* first, std::span<const int64_t> strides, const Tensor& dense);

// Calls `use` with an unsigned integer of `width` bytes.
template <typename Use>
auto WithWidth(int width, const Use& use) {
  switch (width) {
    case 1:
      return use(uint8_t{});
    case 2:
      return use(uint16_t{});
    case 4:
      return use(uint32_t{});
    default:
      return use(uint64_t{});
  }
}

}  // namespace linalgd
