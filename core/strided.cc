#include "core/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace linalgd {
namespace {

// Steps count elements. The width is a constant so that each element is one move.
template <typename Bits>
void CopyRow(const std::byte* from, int64_t from_step, std::byte* to, int64_t to_step,
             int64_t count) {
  constexpr int64_t kWidth = sizeof(Bits);
  constexpr int64_t kLine = 64 / kWidth;
  if (to_step == 1 && from_step == 1 && count > 8) {
    std::memcpy(to, from, count * kWidth);
    return;
  }
  int64_t i = 0;
  if (to_step == 1 && from_step == 0 && count >= kLine) {
    std::array<Bits, kLine> line;
    std::memcpy(line.data(), from, kWidth);
    line.fill(Bits{line[0]});
    for (; i + kLine <= count; i += kLine) std::memcpy(to + i * kWidth, &line, sizeof(line));
  }
  for (; i < count; ++i) {
    std::memcpy(to + i * to_step * kWidth, from + i * from_step * kWidth, kWidth);
  }
}

}  // namespace

Shape DenseStrides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis > 1; --axis) {
    strides[axis - 2] = strides[axis - 1] * shape[axis - 1];
  }
  return strides;
}

void MergeAxes(Shape& shape, std::span<Shape> strides) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t size = shape[axis];
    if (size == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(strides, [&](const Shape& array) {
                         return array[kept - 1] == array[axis] * size;
                       });
    if (!joins) shape[kept++] = 1;
    shape[kept - 1] *= size;
    for (Shape& array : strides) array[kept - 1] = array[axis];
  }
  shape.resize(kept);
  for (Shape& array : strides) array.resize(kept);
  if (kept > 0) return;
  shape.push_back(1);
  for (Shape& array : strides) array.push_back(1);
}

StridedArray::StridedArray(std::byte* first, int width, Shape shape, Shape strides)
    : data_(first), width_(width), shape_(std::move(shape)), strides_(std::move(strides)) {
  MergeAxes(shape_, {&strides_, 1});
}

// `visit` gets the address of each piece of a row, the elements before it, and its length.
template <typename Visit>
void StridedArray::ForEachRow(int64_t first, int64_t count, const Visit& visit) const {
  const size_t last = shape_.size() - 1;
  std::array<int64_t, kMaxRank> index;
  int64_t offset = 0;
  for (size_t axis = last; axis > 0; first /= shape_[axis--]) {
    index[axis] = first % shape_[axis];
    offset += index[axis] * strides_[axis];
  }
  index[0] = first;
  offset += first * strides_[0];
  for (int64_t done = 0;;) {
    const int64_t length = std::min(count - done, shape_[last] - index[last]);
    visit(data_ + offset * width_, done, length);
    done += length;
    if (done == count) return;
    size_t axis = last;
    do {
      offset -= index[axis] * strides_[axis];
      index[axis--] = 0;
    } while (index[axis] + 1 == shape_[axis]);
    ++index[axis];
    offset += strides_[axis];
  }
}

int64_t StridedArray::WithinLongRun(int64_t first, int64_t count) const {
  constexpr int64_t kLongRunBytes = 1024;
  const bool cuts =
      shape_.size() > 1 && strides_.back() == 1 && shape_.back() * width_ >= kLongRunBytes;
  return cuts ? std::min(count, shape_.back() - first % shape_.back()) : count;
}

std::byte* StridedArray::Run(int64_t first, int64_t count) const {
  if (strides_.back() != 1) return nullptr;
  if (shape_.size() == 1) return data_ + first * width_;
  if (first % shape_.back() + count > shape_.back()) return nullptr;
  std::byte* run = nullptr;
  ForEachRow(first, count, [&](std::byte* row, int64_t, int64_t) { run = row; });
  return run;
}

void StridedArray::Gather(int64_t first, int64_t count, std::byte* to) const {
  WithWidth(width_, [&]<typename Bits>(Bits) {
    ForEachRow(first, count, [&](std::byte* row, int64_t done, int64_t length) {
      CopyRow<Bits>(row, strides_.back(), to + done * sizeof(Bits), 1, length);
    });
  });
}

void StridedArray::Scatter(int64_t first, int64_t count, const std::byte* from) const {
  WithWidth(width_, [&]<typename Bits>(Bits) {
    ForEachRow(first, count, [&](std::byte* row, int64_t done, int64_t length) {
      CopyRow<Bits>(from + done * sizeof(Bits), 1, row, strides_.back(), length);
    });
  });
}

void Gather(const std::byte* first, std::span<const int64_t> strides, const Tensor& dense) {
  const TensorSpec& spec = dense.spec;
  if (spec.elements() == 0) return;
  StridedArray(const_cast<std::byte*>(first), ElementBytes(spec.dtype), spec.shape,
               {strides.begin(), strides.end()})
      .Gather(0, spec.elements(), dense.bytes.data());
}

}  // namespace linalgd
