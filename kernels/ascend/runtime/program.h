// The launches that one operation makes, in order, with their tables of items side by side so that
// one copy takes them all to the card. A plain value.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "kernels/ascend/runtime/runtime.h"

namespace linalgd::ascend {

inline int64_t MultiplyAdds(const ProductItem& item) { return item.m * item.k * item.n; }
inline int64_t MultiplyAdds(const ScanItem& item) {
  return item.products != 0 ? 0 : item.units * item.slice_points * item.d;
}
template <typename Item>
int64_t MultiplyAdds(const Item& /*item*/) {
  return 0;
}

struct Program {
  struct Call {
    Launcher* KernelLibrary::* launcher;
    bool on_cube;
    size_t first_field;
    int32_t items = 0;
    int64_t units = 0;
    int64_t multiply_adds = 0;  // Of products and scans. The other kernels are always short.
  };

  // A launch cannot be interrupted, so none does much more than this: by the cards' published
  // rates, about two milliseconds on the cube cores.
  static constexpr int64_t kMaxMultiplyAdds = int64_t{1} << 36;

  // The items start when those before them have finished. They share a launch as far as it stays
  // short, and those with no unit are left out.
  template <typename Item>
  void Add(const std::vector<Item>& items) {
    const size_t earlier = calls.size();
    for (const Item& item : items) {
      if (item.units == 0) continue;
      const int64_t work = MultiplyAdds(item);
      if (calls.size() == earlier || calls.back().multiply_adds + work > kMaxMultiplyAdds)
        calls.push_back(
            {KernelLibrary::For(item), std::is_same_v<Item, ProductItem>, fields.size()});
      Call& call = calls.back();
      std::memcpy(&*fields.insert(fields.end(), sizeof(Item) / sizeof(int64_t), 0), &item,
                  sizeof(Item));
      ++call.items;
      call.units += item.units;
      call.multiply_adds += work;
    }
  }

  std::vector<Call> calls;
  std::vector<int64_t> fields;
};

}  // namespace linalgd::ascend
