#include "server/app/allocator.h"

#include "gperftools/malloc_extension_c.h"

namespace linalgd {
namespace {

constexpr std::chrono::milliseconds kPeriod{10};

void ReleaseBeyond(size_t kept) {
  size_t free = 0;
  MallocExtension_GetNumericProperty("tcmalloc.pageheap_free_bytes", &free);
  if (free > kept) MallocExtension_ReleaseToSystem(free - kept);
}

}  // namespace

// A quarter of it is for the threads' caches of small blocks.
FreeHeapLimit::FreeHeapLimit(int64_t bytes)
    : timer_(kPeriod, [bytes] { ReleaseBeyond(bytes - bytes / 4); }) {
  MallocExtension_SetNumericProperty("tcmalloc.max_total_thread_cache_bytes", bytes / 4);
}

}  // namespace linalgd
