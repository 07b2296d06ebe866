// The launches that one operation makes, in order, with their tables of items side by side so that
// one copy takes them all to the card. A plain value.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

#include "kernels/ascend/runtime/runtime.h"

namespace linalgd::ascend {

struct Program {
  struct Call {
    Launcher* KernelLibrary::* launcher;
    bool on_cube;
    size_t first_field;
    int32_t items = 0;
    int64_t units = 0;
  };

  // One launch, unless no item has a unit. It starts when those before it have finished.
  template <typename Item>
  void Add(const std::vector<Item>& items) {
    Call call{KernelLibrary::For(Item{}), std::is_same_v<Item, ProductItem>, fields.size()};
    for (const Item& item : items) {
      if (item.units == 0) continue;
      std::memcpy(&*fields.insert(fields.end(), sizeof(Item) / sizeof(int64_t), 0), &item,
                  sizeof(Item));
      ++call.items;
      call.units += item.units;
    }
    if (call.items > 0) calls.push_back(call);
  }

  std::vector<Call> calls;
  std::vector<int64_t> fields;
};

}  // namespace linalgd::ascend
