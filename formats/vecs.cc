#include "formats/vecs.h"

#include <algorithm>
#include <cstring>

namespace linalgd::formats {

Tensor ReadVecs(Source& source, DType dtype, const Limit& limit) {
  int32_t length = 0;
  constexpr int64_t kPrefixBytes = sizeof length;
  if (source.ReadAt(0, &length, kPrefixBytes) < kPrefixBytes || length <= 0)
    Refuse(Reason::kBadRequest, "it does not start with the length of a vector");
  const int64_t row_bytes = int64_t{length} * ElementBytes(dtype);
  const int64_t stride = kPrefixBytes + row_bytes;
  const int64_t size = source.Size();
  if (size % stride != 0) {
    Refuse(Reason::kBadRequest, "its ", size, " bytes are not a whole number of vectors of ",
           length, " ", Name(dtype), "; it is truncated, or their lengths differ");
  }
  const int64_t rows = size / stride;
  Tensor tensor = limit.Allocate({dtype, {rows, length}});
  const Stream in = source.From(0);
  const int64_t rows_at_once = std::max<int64_t>((1 << 20) / stride, 1);
  for (int64_t row = 0; row < rows;) {
    const int64_t wanted = std::min(rows_at_once, rows - row) * stride;
    const std::string block = ReadString(in, wanted);
    if (std::ssize(block) < wanted) Refuse(Reason::kBadRequest, "it shrank while it was read");
    for (int64_t at = 0; at < wanted; at += stride, ++row) {
      int32_t own = 0;
      std::memcpy(&own, &block[at], kPrefixBytes);
      if (own != length) {
        Refuse(Reason::kBadShape, "vector ", row + 1, " has length ", own, ", and the first has ",
               length, "; expected equal lengths");
      }
      std::memcpy(tensor.bytes.data() + row * row_bytes, &block[at + kPrefixBytes], row_bytes);
    }
  }
  return tensor;
}

}  // namespace linalgd::formats
