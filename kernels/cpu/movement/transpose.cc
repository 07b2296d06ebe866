#include "kernels/cpu/movement/transpose.h"

#include <algorithm>
#include <cstring>

#include "core/strided.h"

namespace linalgd::cpu {
namespace {

// 128-bit vectors are in every baseline, so this needs no dispatch.
using Words = uint32_t __attribute__((vector_size(16)));
using LongWords = uint64_t __attribute__((vector_size(16)));

// Rows need not be aligned, and Clang ignores an alias that asks for less alignment.
template <typename Vector>
Vector Load(const void* from) {
  Vector values;
  std::memcpy(&values, from, sizeof(values));
  return values;
}

template <typename Vector>
void Store(Vector values, void* to) {
  std::memcpy(to, &values, sizeof(values));
}

void TransposeSquare(const uint32_t* from, int64_t from_pitch, uint32_t* to, int64_t to_pitch) {
  const auto in = [&](int row) { return Load<Words>(from + row * from_pitch); };
  const auto out = [&](int row, Words values) { Store(values, to + row * to_pitch); };
  const Words top_left = __builtin_shufflevector(in(0), in(1), 0, 4, 1, 5);
  const Words top_right = __builtin_shufflevector(in(0), in(1), 2, 6, 3, 7);
  const Words bottom_left = __builtin_shufflevector(in(2), in(3), 0, 4, 1, 5);
  const Words bottom_right = __builtin_shufflevector(in(2), in(3), 2, 6, 3, 7);
  out(0, __builtin_shufflevector(top_left, bottom_left, 0, 1, 4, 5));
  out(1, __builtin_shufflevector(top_left, bottom_left, 2, 3, 6, 7));
  out(2, __builtin_shufflevector(top_right, bottom_right, 0, 1, 4, 5));
  out(3, __builtin_shufflevector(top_right, bottom_right, 2, 3, 6, 7));
}

void TransposeSquare(const uint64_t* from, int64_t from_pitch, uint64_t* to, int64_t to_pitch) {
  const auto top = Load<LongWords>(from);
  const auto bottom = Load<LongWords>(from + from_pitch);
  Store(__builtin_shufflevector(top, bottom, 0, 2), to);
  Store(__builtin_shufflevector(top, bottom, 1, 3), to + to_pitch);
}

template <typename T>
void TransposeSquare(const T* from, int64_t from_pitch, T* to, int64_t to_pitch) {
  constexpr int64_t kSide = 16 / sizeof(T);
  for (int64_t c = 0; c < kSide; ++c) {
    for (int64_t r = 0; r < kSide; ++r) to[c * to_pitch + r] = from[r * from_pitch + c];
  }
}

template <typename T>
void TransposeAny(const T* from, int64_t from_pitch, T* to, int64_t to_pitch, int64_t rows,
                  int64_t columns) {
  if ((columns == 1 && from_pitch == 1) || (rows == 1 && to_pitch == 1)) {
    std::copy_n(from, rows * columns, to);
    return;
  }
  constexpr int64_t kSide = 16 / sizeof(T);
  constexpr int64_t kBand = 64;  // Rows at once, so that both sides use whole cache lines.
  const int64_t square_rows = rows / kSide * kSide;
  const int64_t square_columns = columns / kSide * kSide;
  for (int64_t top = 0; top < square_rows; top += kBand) {
    for (int64_t c = 0; c < square_columns; c += kSide) {
      for (int64_t r = top; r < std::min(square_rows, top + kBand); r += kSide) {
        TransposeSquare(from + r * from_pitch + c, from_pitch, to + c * to_pitch + r, to_pitch);
      }
    }
  }
  for (int64_t r = square_columns == columns ? square_rows : 0; r < rows; ++r) {
    for (int64_t c = r < square_rows ? square_columns : 0; c < columns; ++c)
      to[c * to_pitch + r] = from[r * from_pitch + c];
  }
}

}  // namespace

void Transpose(int width, const void* from, int64_t from_pitch, void* to, int64_t to_pitch,
               int64_t rows, int64_t columns) {
  WithWidth(width, [&]<typename T>(T) {
    TransposeAny(static_cast<const T*>(from), from_pitch, static_cast<T*>(to), to_pitch, rows,
                 columns);
  });
}

}  // namespace linalgd::cpu
