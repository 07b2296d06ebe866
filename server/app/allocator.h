// Bounds what the allocator, tcmalloc, holds of memory that has been freed. Keeping some spares
// each upload and job its page faults. Keeping all would break the budget whenever the sizes in use
// shift, since a freed block cannot serve a larger one.
#pragma once

#include <cstdint>

#include "core/timer.h"

namespace linalgd {

// The bound holds, within a few milliseconds, for as long as this lives.
class FreeHeapLimit {
 public:
  explicit FreeHeapLimit(int64_t bytes);

 private:
  PeriodicTask timer_;
};

}  // namespace linalgd
