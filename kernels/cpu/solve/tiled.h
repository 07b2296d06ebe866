// Substitution on a tiled copy of a triangle, which holds its entries in the order that a pass
// reads them. The results have the same bits as Substitute's. A copy serves one layout on one SIMD
// target, and these use the current one.
#pragma once

#include <cstddef>
#include <span>
#include <utility>

#include "kernels/cpu/solve/substitution.h"

namespace linalgd::cpu {

template <typename T>
struct Tiled {
  CopyRequest (*request)(const TriangleLayout& layout);
  // As Substitute, with a copy for each phase.
  absl::Status (*substitute)(std::span<const TriangleLayout> phases, std::span<const Buffer> copies,
                             std::span<const RhsColumns<T>> rhs, const Executor& executor);
};

using TiledFunctions = std::pair<Tiled<float>, Tiled<double>>;
TiledFunctions CurrentTiledFunctions();

// The order of the triangle that it was made from.
inline int64_t OrderOfTiledCopy(const std::byte* copy) {
  return *reinterpret_cast<const int64_t*>(copy);
}

}  // namespace linalgd::cpu
