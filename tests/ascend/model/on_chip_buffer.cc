#include "tests/ascend/model/on_chip_buffer.h"

#include <algorithm>
#include <cstring>

namespace linalgd::model {

void OnChipBuffer::Reset(uint32_t size, uint32_t granule) {
  size_ = size;
  granule_ = granule;
  page_in_use_.assign(size / kPageBytes, 0);
}

std::span<History> OnChipBuffer::HistoryOf(uint32_t address, uint32_t size) {
  if (bytes_.size() < size_) {
    bytes_.resize(size_);
    history_.resize(size_ / granule_);
  }
  const uint32_t last = address + size - 1;
  for (uint32_t page = address / kPageBytes; page <= last / kPageBytes; ++page) {
    if (page_in_use_[page] != 0) continue;
    page_in_use_[page] = 1;
    std::memset(&bytes_[page * kPageBytes], 0xFF, kPageBytes);
    std::fill_n(&history_[page * kPageBytes / granule_], kPageBytes / granule_, History{});
  }
  return {&history_[address / granule_], &history_[last / granule_] + 1};
}

}  // namespace linalgd::model
