// Items that change a tensor's layout on the card. Plain values.
#pragma once

#include <cstdint>

#include "kernels/ascend/runtime/kernel_abi.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::ascend {

inline Lines Rows(int64_t address, int64_t pitch) { return {address, 2 * pitch, 0}; }

inline Lines LinesOf(int64_t address, const TriangleLayout& layout) {
  return {address, layout.linear(), layout.quadratic()};
}

// Whether a triangle's lines start at the diagonal. Otherwise they end there.
inline bool FromDiagonal(const TriangleLayout& layout) {
  return layout.forward() != layout.lines_are_rows();
}

// Of each line j, the elements j + lowest to j + highest.
struct Band {
  int64_t lowest;
  int64_t highest;
};

CopyItem CopyBand(Lines from, Lines to, int64_t lines, int64_t length, Band band,
                  int64_t element_bytes = 4);
CopyItem CopyFloats(int64_t from, int64_t to, int64_t count);
TransposeItem Transpose(Lines from, Lines to, int64_t lines, int64_t length);
MirrorItem Mirror(Lines from, bool from_diagonal, Lines to, int64_t n);

// The distance between the rows of a square that the cube cores read. They start on 64 bytes.
int64_t SquarePitch(int64_t n);
int64_t SquareBytes(int64_t n);

}  // namespace linalgd::ascend
