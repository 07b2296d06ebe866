// A stand-in for Huawei's ACL runtime, built as libacl_rt.so. It is ours, written from the public
// manuals, and stricter than the real one: it refuses and counts every call that breaks the
// contract.
//
// aclInit reads these variables:
//   ACL_STANDIN_DEVICES   the number of cards (2)
//   ACL_STANDIN_CHIP      their name (Ascend910B4; Ascend950PR_9599 is an A5)
//   ACL_STANDIN_CORES     the cube cores of each, which has twice as many vector cores (3)
//   ACL_STANDIN_NO_ABORT  if set, their firmware cannot abort a stream
//   ACL_STANDIN_MEMORY    the bytes on each (1 GiB)
//   ACL_STANDIN_DELAY_US  added to every copy and kernel (0)
//   ACL_STANDIN_TRACE     a file to which aclFinalize writes every copy's and kernel's times
//   ACL_STANDIN_FAULT     KIND:N, such as kernel:100, strikes the Nth call; see Fault
//   ACL_STANDIN_REPORT    if set, aclFinalize prints the counts of violations and leaks
//   ACL_STANDIN_COUNTERS  if set, aclFinalize prints the last batch's Counters
// Everything here is thread-safe.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace linalgd::standin {

enum class Fault : uint8_t {
  kRefusal,  // "refusal": the call fails and does nothing.
  kMemory,   // "memory": the same, as out of memory.
  kKernel,   // "kernel": the calling thread's stream faults, and the rest of its work is lost.
  kHang,     // "hang": that stream never finishes.
  kCard,     // "card": the calling thread's card dies.
};

// Strikes the `call`th call from now, counting from 1. 0 disarms it.
void Inject(Fault fault, int64_t call);
bool FaultIsPending();

// Since the last call of this function. What aclFinalize finds still open counts too, as "leak:
// ...".
std::vector<std::string> TakeViolations();

enum class CoreKind : uint8_t { kCube, kVector };

struct CoreCounters {
  // From device allocations of at least that size.
  int64_t loaded_bytes(int64_t least_allocation = 0) const;

  std::map<int64_t, int64_t> loads;  // Bytes, by the size of the allocation that they came from.
  int64_t stored_bytes = 0;
  int64_t multiply_adds = 0;  // Of tiles. The scalar pipe's arithmetic is not seen.
  int64_t instructions = 0;   // On tiles.
  int64_t scalar_accesses = 0;
};

// What a stream's kernels did between two waits. Block i of each launch counts as core i.
struct Counters {
  int64_t launches = 0;
  std::map<std::pair<CoreKind, uint32_t>, CoreCounters> cores;
};

Counters LastBatch();  // That had a launch.
std::string ToString(const Counters& counters);

// --- For the model of the cores.

// A kernel that throws this has faulted.
struct KernelFault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Queues a kernel, as <<<blocks, nullptr, handle>>> does.
void Launch(void* handle, CoreKind kind, uint32_t blocks, bool built_for_a5,
            std::function<void(uint32_t block, CoreCounters& counters)> kernel);

// For a running kernel: where the host keeps this range of its card's memory. Throws KernelFault if
// no live allocation covers it.
std::byte* Resolve(const void* device, int64_t size);
int64_t AllocationSize(const void* device);

}  // namespace linalgd::standin
