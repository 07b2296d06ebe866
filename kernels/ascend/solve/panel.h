// Items that solve a diagonal block of a triangle.
#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/ascend/runtime/kernel_abi.h"
#include "kernels/device.h"

namespace linalgd::ascend {

// Shares the right-hand sides among at most `cores`, as far as they fit. Each of those loads the
// whole block. There is a unit even with none, to look at the pivots.
inline PanelItem Grouped(PanelItem panel, int64_t cores) {
  panel.group = std::clamp<int64_t>(DivideUp(panel.count, cores), 1, kMaxGroup);
  panel.units = std::max<int64_t>(DivideUp(panel.count, panel.group), 1);
  return panel;
}

}  // namespace linalgd::ascend
