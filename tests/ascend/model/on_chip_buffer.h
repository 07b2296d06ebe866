// One of a core's on-chip buffers, with the last accesses to each of its granules. It starts full
// of NaNs. One thread uses it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

namespace linalgd::model {

enum Pipe : uint8_t { kScalar, kVector, kLoad, kStore, kMove, kCube, kFix, kAllPipes };

// For each pipe, a count of its instructions.
using Times = std::array<uint32_t, kAllPipes>;

struct History {
  Times read{};
  uint32_t written = 0;
  Pipe writer = kScalar;
};

class OnChipBuffer {
 public:
  // Tiles start on a granule.
  void Reset(uint32_t size, uint32_t granule);

  uint32_t size() const { return size_; }
  uint32_t granule() const { return granule_; }
  // Call it before using the bytes.
  std::span<History> HistoryOf(uint32_t address, uint32_t size);
  std::byte* data() { return bytes_.data(); }

 private:
  // Most kernels use little of a buffer, so each page is spoiled when it is first used.
  static constexpr uint32_t kPageBytes = 1024;

  uint32_t size_ = 0;
  uint32_t granule_ = 1;
  std::vector<std::byte> bytes_;
  std::vector<History> history_;
  std::vector<uint8_t> page_in_use_;
};

}  // namespace linalgd::model
