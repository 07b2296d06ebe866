// Copies a triangle between two layouts, each of which sees it as a lower one.
#pragma once

#include <algorithm>

#include "kernels/cpu/runtime/executor.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::cpu {

// It zeroes the rest of a full target. The target may have more rows than the source.
template <typename T>
void CopyTriangle(const T* from, const TriangleLayout& source, T* to, const TriangleLayout& target,
                  const Executor& executor) {
  const int64_t n = source.n();
  const bool rows = target.lines_are_rows();
  executor.ForEachRange(target.n(), n * sizeof(T), [&](int64_t first, int64_t count) {
    for (int64_t j = first; j < first + count; ++j) {
      T* const line = to + target.LineOffset(j);
      const int64_t begin = rows ? 0 : j;
      const int64_t end = j >= n ? begin : rows ? j + 1 : n;
      if (!target.packed()) {
        std::fill_n(line, begin, T{0});
        std::fill(line + end, line + target.n(), T{0});
      }
      if (j >= n) continue;
      if (source.lines_are_rows() == rows) {
        std::copy_n(from + source.LineOffset(j) + begin, end - begin, line + begin);
      } else {
        for (int64_t i = begin; i < end; ++i) line[i] = from[source.LineOffset(i) + j];
      }
    }
  });
}

}  // namespace linalgd::cpu
