// Device and pinned memory, and copies between them.

#include <algorithm>
#include <cstring>

#include "tests/ascend/standin/call.h"

namespace linalgd::standin {
namespace {

constexpr int kPoison = 0xFF;  // A NaN in every float type.
constexpr size_t kAlignment = 64;
constexpr int kHost = -1;

// Copies take pinned memory from its start, and spoiling all of it would be most of a test's time.
void Poison(Block& block) {
  constexpr int64_t kPinnedBytes = 256 << 10;
  std::memset(block.storage.get(), kPoison,
              block.card == kHost ? std::min(block.size, kPinnedBytes) : block.size);
}

int Allocate(const Call& call, int card, size_t size, void** address) {
  if (call.status() != kOk) return call.status();
  if (size == 0) return call.Refuse("the size is 0");
  Machine& machine = call.machine;
  const auto bytes = static_cast<int64_t>(size);
  if (card != kHost && machine.cards[card].allocated + bytes > machine.card_bytes)
    return call.Fail(kOutOfMemory);
  auto block = std::make_shared<Block>(Block{.size = bytes, .card = card});
  block->storage.reset(static_cast<std::byte*>(
      std::aligned_alloc(kAlignment, (size + kAlignment - 1) / kAlignment * kAlignment)));
  Poison(*block);
  *address = block->storage.get();
  if (card != kHost) {
    machine.cards[card].allocated += bytes;
    *address = reinterpret_cast<void*>(machine.next_address);  // NOLINT(performance-no-int-to-ptr)
    machine.next_address += (size / kAlignment + 1024) * kAlignment;
  }
  machine.blocks[reinterpret_cast<uintptr_t>(*address)] = std::move(block);
  return kOk;
}

int Free(const Call& call, bool on_host, const void* address) {
  if (call.status() != kOk) return call.status();
  const auto found = call.machine.blocks.find(reinterpret_cast<uintptr_t>(address));
  if (found == call.machine.blocks.end() || (found->second->card == kHost) != on_host) {
    return call.Refuse("the address is not the start of such a block");
  }
  Block& block = *found->second;
  if (block.users > 0) return call.Refuse("a queued copy still uses the block");
  if (!on_host) call.machine.cards[block.card].allocated -= block.size;
  Poison(block);
  call.machine.blocks.erase(found);
  return kOk;
}

}  // namespace

extern "C" {

int aclrtMalloc(void** address, size_t size, int /*policy*/) {
  return Allocate(Call("aclrtMalloc", Needs::kLiveCard), ThisThread().card, size, address);
}

int aclrtMallocHost(void** address, size_t size) {
  return Allocate(Call("aclrtMallocHost", Needs::kLiveCard), kHost, size, address);
}
int aclrtFree(void* address) { return Free(Call("aclrtFree", Needs::kAnyCard), false, address); }
int aclrtFreeHost(void* address) {
  return Free(Call("aclrtFreeHost", Needs::kAnyCard), true, address);
}

int aclrtGetMemInfo(int /*attribute*/, size_t* free, size_t* total) {
  const Call call("aclrtGetMemInfo", Needs::kLiveCard);
  if (call.status() != kOk) return call.status();
  *total = call.machine.card_bytes;
  *free = *total - call.machine.cards[ThisThread().card].allocated;
  return kOk;
}

int aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, int kind, void* handle) {
  Call call("aclrtMemcpyAsync", Needs::kLiveCard);
  Stream* stream = call.OwnStream(handle);
  if (stream == nullptr) return call.status();
  if (kind != 1 && kind != 2)
    return call.Refuse("the copy is neither host to device nor device to host");
  if (size == 0 || size > room) return call.Refuse("the size is 0 or above the room");
  const bool upload = kind == 1;
  const void* device = upload ? to : from;
  const auto pinned = call.machine.Find(upload ? from : to, static_cast<int64_t>(size));
  const auto on_card = call.machine.Find(device, static_cast<int64_t>(size));
  // The real runtime would block instead.
  if (pinned == nullptr || pinned->card != kHost)
    return call.Refuse("the host side is not pinned memory");
  if (on_card == nullptr || on_card->card != stream->context->card)
    return call.Refuse("the device side is not this card's memory");
  const auto copy = [=] {
    std::byte* storage = Resolve(device, static_cast<int64_t>(size));
    std::memcpy(upload ? storage : to, upload ? from : storage, size);
  };
  return call.Queue(*stream, {"copy", copy, {pinned, on_card}, size});
}

}  // extern "C"

}  // namespace linalgd::standin
