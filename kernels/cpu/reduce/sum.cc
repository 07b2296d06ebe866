// Sums in float64, or in 64-bit integers, by halves. The tree depends only on the shape, so neither
// threads nor batches change a bit.

#include "kernels/cpu/reduce/sum.h"

#include <array>
#include <cmath>

#include "kernels/cpu/cast/converter.h"
#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/search/arg_extreme.h"

namespace linalgd::cpu {
namespace {

constexpr int64_t kLeaf = kSumLeaf;
constexpr int64_t kLeafRows = 16;  // Rows added one after another.

enum class Total : uint8_t { kSum, kMean, kLogSumExp };

// T is double, or for a sum of integers uint64_t. logsumexp first puts the greatest elements in
// its output, and takes them from its terms' exponents.
template <typename T, Total kTotal>
class Summer {
 public:
  Summer(const LaunchItem& item, const AxisSplit& split, ElementSource source,
         const Executor& executor)
      : x_(item.inputs[0]),
        source_(source),
        sums_(item.outputs[0]),
        split_(split),
        width_(ElementBytes(x_.spec->dtype)),
        widen_({x_.spec->dtype, DTypeOf<T>()}),
        narrow_({DTypeOf<T>(), sums_.spec->dtype}),
        exp_(kTotal == Total::kLogSumExp ? ElementwiseLoop("exp", DType::kFloat64) : nullptr),
        executor_(executor) {}

  void Run() const {
    const auto [outer, length, inner] = split_;
    if (length == 0) {
      return executor_.ForEachRange(sums_.spec->elements(), sizeof(T),
                                    [&](int64_t first, int64_t count) {
                                      for (int64_t at = first; at < first + count; at += kLeaf) {
                                        Leaf zeros{};
                                        Write(zeros, at, std::min(kLeaf, first + count - at));
                                      }
                                    });
    }
    if (kTotal == Total::kLogSumExp) FindGreatest(x_, split_, sums_, executor_);
    if (inner == 1) {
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

  // The terms at a run of x: some whole rows, a part of one, or some columns.
  const T* Read(int64_t first, int64_t count, Leaf& buffer) const {
    alignas(64) std::array<std::byte, sizeof(Leaf)> narrow;
    std::byte* const place = x_.spec->dtype == DTypeOf<T>()
                                 ? reinterpret_cast<std::byte*>(buffer.data())
                                 : narrow.data();
    const T* const values = widen_.Read(source_(first, count, place), buffer.data(), count);
    if constexpr (kTotal != Total::kLogSumExp) return values;
    const auto [outer, length, inner] = split_;
    const int64_t run = inner == 1 ? length : 1;
    const int64_t results = inner == 1 ? DivideUp(count, length) : std::min(count, inner);
    Leaf room;
    const T* const greatest =
        Greatest(first / inner / length * inner + first % inner, results, room);
    for (int64_t i = 0; i < count;) {
      for (const T shift : std::span(greatest, results)) {
        for (const int64_t end = std::min(count, i + run); i < end; ++i)
          buffer[i] = values[i] - shift;
      }
    }
    auto* const terms = reinterpret_cast<std::byte*>(buffer.data());
    exp_(terms, terms, terms, count);
    return buffer.data();
  }

  const T* Greatest(int64_t first, int64_t count, Leaf& buffer) const {
    return widen_.Read(sums_.data + first * width_, buffer.data(), count);
  }

  void Write(Leaf& sums, int64_t first, int64_t count) const {
    if constexpr (kTotal == Total::kMean) {
      for (int64_t i = 0; i < count; ++i) sums[i] /= static_cast<double>(split_.length);
    } else if constexpr (kTotal == Total::kLogSumExp) {
      Leaf room;
      if (split_.length == 0) room.fill(-INFINITY);
      const T* const greatest = split_.length == 0 ? room.data() : Greatest(first, count, room);
      for (int64_t i = 0; i < count; ++i)
        sums[i] = greatest[i] + (std::isfinite(greatest[i]) ? std::log(sums[i]) : 0);
    }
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
    for (const T value : std::span(values + i, count % kLanes)) sum += value;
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
  const ElementSource source_;
  const View& sums_;
  const AxisSplit split_;
  const int width_;
  const Converter widen_;
  const Converter narrow_;
  const InnerLoop exp_;
  const Executor& executor_;
};

template <Total kTotal>
void AddUp(const Launch& launch, const LaunchItem& item, ElementSource source,
           const Executor& executor) {
  const AxisSplit split = SplitAtAxis(*launch.attributes, *item.inputs[0].spec);
  IsFloat(item.outputs[0].spec->dtype)
      ? Summer<double, kTotal>(item, split, source, executor).Run()
      : Summer<uint64_t, Total::kSum>(item, split, source, executor).Run();
}

template <Total kTotal>
absl::Status Sum(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  const std::byte* const x = item.inputs[0].data;
  const int width = ElementBytes(item.inputs[0].spec->dtype);
  AddUp<kTotal>(
      launch, item, [=](int64_t first, int64_t, std::byte*) { return x + first * width; },
      executor);
  return absl::OkStatus();
}

}  // namespace

void SumFrom(const Launch& launch, ElementSource source, const Executor& executor) {
  (launch.op == "mean" ? AddUp<Total::kMean> : AddUp<Total::kSum>)(launch, launch.items[0], source,
                                                                   executor);
}

std::vector<Kernel> SumKernels() {
  return {{"sum", EachItem<Sum<Total::kSum>>},
          {"mean", EachItem<Sum<Total::kMean>>},
          {"logsumexp", EachItem<Sum<Total::kLogSumExp>>}};
}

}  // namespace linalgd::cpu
