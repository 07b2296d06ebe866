// Sums in float64, or in 64-bit integers, by halves. The tree depends only on the shape, so neither
// threads nor batches change a bit.

#include <array>

#include "kernels/cpu/cast/converter.h"
#include "kernels/cpu/kernels.h"
#include "kernels/ops/op.h"

namespace linalgd::cpu {
namespace {

constexpr int64_t kLeaf = 512;     // Elements widened at once.
constexpr int64_t kLeafRows = 16;  // Rows added one after another.

// T is double or uint64_t.
template <typename T>
class Summer {
 public:
  Summer(const LaunchItem& item, const AxisSplit& split, const Executor& executor)
      : x_(item.inputs[0]),
        sums_(item.outputs[0]),
        split_(split),
        width_(ElementBytes(x_.spec->dtype)),
        widen_({x_.spec->dtype, DTypeOf<T>()}),
        narrow_({DTypeOf<T>(), sums_.spec->dtype}),
        executor_(executor) {}

  void Run() const {
    const auto [outer, length, inner] = split_;
    if (length == 0) {
      executor_.ForEachRange(sums_.spec->bytes(), 1, [&](int64_t first, int64_t count) {
        std::fill_n(sums_.data + first, count, std::byte{0});
      });
    } else if (inner == 1) {
      executor_.ForEachRange(outer, split_.length * width_,
                             [&](int64_t first, int64_t count) { SumRows(first, count); });
    } else {
      const int64_t tiles = DivideUp(inner, kLeaf);
      executor_.ForEachRange(outer * tiles, length * std::min(inner, kLeaf) * width_,
                             [&](int64_t first, int64_t count) {
                               for (int64_t i = first; i < first + count; ++i)
                                 SumTile(i / tiles, i % tiles * kLeaf);
                             });
    }
  }

 private:
  using Leaf = std::array<T, kLeaf>;

  const T* Read(int64_t first, int64_t count, Leaf& buffer) const {
    return widen_.Read(x_.data + first * width_, buffer.data(), count);
  }

  void Write(const Leaf& sums, int64_t first, int64_t count) const {
    narrow_(sums.data(), sums_.data + first * ElementBytes(sums_.spec->dtype), count);
  }

  // Independent lanes, which the compiler makes vectors of.
  static T SumLeaf(const T* values, int64_t count) {
    constexpr int64_t kLanes = 16;
    T sum = 0;
    int64_t i = 0;
    if (count >= kLanes) {
      std::array<T, kLanes> lanes{};
      for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 16
        for (int64_t j = 0; j < kLanes; ++j) lanes[j] += values[i + j];
      }
      for (const T lane : lanes) sum += lane;
    }
    for (; i < count; ++i) sum += values[i];
    return sum;
  }

  // Runs half(0) and half(1), on two threads if `elements` are many.
  void Both(int64_t elements, absl::FunctionRef<void(int64_t)> half) const {
    if (elements * width_ >= 2 * kTaskBytes) return executor_.ParallelFor(2, half);
    half(0);
    half(1);
  }

  T SumRun(int64_t first, int64_t count) const {
    if (count <= kLeaf) {
      Leaf buffer;
      return SumLeaf(Read(first, count, buffer), count);
    }
    const int64_t front = DivideUp(count, 2 * kLeaf) * kLeaf;
    std::array<T, 2> halves{};
    Both(count, [&](int64_t i) {
      halves[i] = i == 0 ? SumRun(first, front) : SumRun(first + front, count - front);
    });
    return halves[0] + halves[1];
  }

  // Short rows are widened many at once.
  void SumRows(int64_t first, int64_t total) const {
    const int64_t length = split_.length;
    const int64_t at_once = std::max<int64_t>(1, kLeaf / length);
    Leaf sums;
    Leaf buffer;
    for (int64_t row = first; row < first + total; row += at_once) {
      const int64_t rows = std::min(at_once, first + total - row);
      if (length > kLeaf) {
        sums[0] = SumRun(row * length, length);
      } else {
        const T* values = Read(row * length, rows * length, buffer);
        for (int64_t r = 0; r < rows; ++r) sums[r] = SumLeaf(values + r * length, length);
      }
      Write(sums, row, rows);
    }
  }

  void SumColumns(int64_t first, int64_t rows, int64_t columns, Leaf& sums) const {
    Leaf other;
    if (rows > kLeafRows) {
      Both(rows * columns, [&](int64_t i) {
        i == 0 ? SumColumns(first, rows / 2, columns, sums)
               : SumColumns(first + rows / 2 * split_.inner, rows - rows / 2, columns, other);
      });
      for (int64_t c = 0; c < columns; ++c) sums[c] += other[c];
      return;
    }
    std::fill_n(sums.begin(), columns, 0);
    const int64_t at_once = columns == split_.inner ? kLeaf / columns : 1;
    for (int64_t row = 0; row < rows; row += at_once) {
      const int64_t count = std::min(at_once, rows - row) * columns;
      const T* values = Read(first + row * split_.inner, count, other);
      for (const T* const end = values + count; values < end; values += columns) {
        for (int64_t c = 0; c < columns; ++c) sums[c] += values[c];
      }
    }
  }

  void SumTile(int64_t outer, int64_t column) const {
    const int64_t columns = std::min(kLeaf, split_.inner - column);
    Leaf sums;
    SumColumns(outer * split_.length * split_.inner + column, split_.length, columns, sums);
    Write(sums, outer * split_.inner + column, columns);
  }

  const View& x_;
  const View& sums_;
  const AxisSplit split_;
  const int width_;
  const Converter widen_;
  const Converter narrow_;
  const Executor& executor_;
};

absl::Status Sum(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  const TensorSpec& x = *item.inputs[0].spec;
  const AxisSplit split = SplitAtAxis(*launch.attributes, x);
  IsFloat(x.dtype) ? Summer<double>(item, split, executor).Run()
                   : Summer<uint64_t>(item, split, executor).Run();
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> SumKernels() { return {{"sum", EachItem<Sum>}}; }

}  // namespace linalgd::cpu
