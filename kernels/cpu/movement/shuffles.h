// The vector loops that move elements by their width alone, on one thread.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace linalgd::cpu {

// Four tensors with rows of `length`. A row of each half, end to end, alternates those of the
// sides.
struct Zipper {
  int width;
  int64_t length;
  bool apart;  // From the halves to the sides; else the other way.
  std::array<std::byte*, 2> sides;
  std::array<std::byte*, 2> halves;
};

// Moves `count` elements of each side, from flat position `first`.
void Zip(const Zipper& zipper, int64_t first, int64_t count);

// Copies past the caches, without reading the target first. Call hwy::FlushStream before another
// thread reads it.
void StreamCopy(const std::byte* from, std::byte* to, int64_t size);

// to[i] = mask[i] ? yes[i] : no[i]. The mask has a byte for each element.
void Select(int width, const std::byte* mask, const std::byte* yes, const std::byte* no,
            std::byte* to, int64_t count);

}  // namespace linalgd::cpu
