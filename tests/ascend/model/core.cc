#include "tests/ascend/model/core.h"

#include <algorithm>
#include <cstring>

namespace linalgd::model {
namespace {

using standin::CoreKind;

thread_local Core* current = nullptr;

constexpr std::array kPipeNames = {"S", "V", "MTE2", "MTE3", "MTE1", "M", "FIX"};

// The thread's buffers, made ready for another core.
std::array<OnChipBuffer, kBuffers>& FreshBuffers(Chip chip, CoreKind kind) {
  constexpr uint32_t kFragmentBytes = 512;
  thread_local std::array<OnChipBuffer, kBuffers> buffers;
  const bool a5 = chip == Chip::kA5;
  const uint32_t vector_kib = kind == CoreKind::kVector ? 1024 : 0;
  const uint32_t cube_kib = 1024 - vector_kib;
  // A2/A3 have 192 KiB, of which PTO's own instructions use the top 8.
  buffers[kUnified].Reset((a5 ? 256 : 184) * vector_kib, Core::kBlockBytes);
  buffers[kL1].Reset(512 * cube_kib, kFragmentBytes);
  buffers[kL0A].Reset(64 * cube_kib, kFragmentBytes);
  buffers[kL0B].Reset(64 * cube_kib, kFragmentBytes);
  buffers[kL0C].Reset((a5 ? 256 : 128) * cube_kib, 2 * kFragmentBytes);
  return buffers;
}

[[noreturn]] void Hazard(Pipe pipe, Access access, uint32_t address, Pipe other) {
  Fault(std::string("pipe ") + kPipeNames.at(pipe) +
        (access == Access::kRead ? " reads" : " writes") + " on-chip address " +
        std::to_string(address) + ", which pipe " + kPipeNames.at(other) + " has not handed over");
}

}  // namespace

void Fault(const std::string& what) { throw standin::KernelFault(what); }

Sabotage& TheSabotage() {
  static Sabotage sabotage;
  return sabotage;
}

Core::Core(Chip chip, CoreKind kind, uint32_t block, standin::CoreCounters& counters)
    : chip_(chip),
      kind_(kind),
      block_(block),
      counters_(counters),
      buffers_(FreshBuffers(chip, kind)) {
  current = this;
}

Core::~Core() { current = nullptr; }

Core& Core::Current() { return *current; }

void Core::CheckPlacement(Buffer buffer, int64_t address, int64_t size) const {
  Require(address % buffers_[buffer].granule() == 0,
          "a tile's address is not a multiple of 32, or on a cube core of a fragment");
  Require(address >= 0 && address + size <= buffers_[buffer].size(),
          "a tile does not fit its on-chip buffer");
}

bool Core::Has(Pipe pipe) const {
  return pipe == kScalar || pipe == kLoad ||
         (kind_ == CoreKind::kVector ? pipe == kVector || pipe == kStore
                                     : pipe == kMove || pipe == kCube || pipe == kFix);
}

void Core::Issue(Pipe pipe) {
  Require(pipe != kVector || chip_ == Chip::kA5 || !(modes_.mask_counts || modes_.mask_is_partial),
          "the vector mask may still be an earlier kernel's");
  Require(pipe != kLoad || chip_ != Chip::kA5 || !modes_.loads_loop,
          "a load may still repeat as an earlier kernel's did");
  ++(pipe == kScalar ? counters_.scalar_accesses : counters_.instructions);
  // The scalar pipe runs in order, and so does A5's vector pipe. The others overlap instructions.
  if (pipe == kScalar || (pipe == kVector && chip_ == Chip::kA5)) known_[pipe][pipe] = now_[pipe];
  pipe_ = pipe;
  ++now_[pipe];
}

bool Core::HasFinished(Pipe pipe, uint32_t time) const {
  return time <= known_[pipe_][pipe] || (pipe == pipe_ && time == now_[pipe]);
}

std::byte* Core::Touch(Access access, Buffer buffer, uint32_t address, uint32_t size) {
  for (History& history : buffers_[buffer].HistoryOf(address, size)) {
    if (!HasFinished(history.writer, history.written))
      Hazard(pipe_, access, address, history.writer);
    if (access == Access::kRead) {
      history.read[pipe_] = now_[pipe_];
      continue;
    }
    // One pipe alone reads each of a cube core's buffers.
    constexpr std::array<std::array<Pipe, 3>, kBuffers> kReaders = {
        {{kScalar, kVector, kStore}, {kMove}, {kCube}, {kCube}, {kFix}}};
    for (const Pipe reader : kReaders[buffer]) {
      if (!HasFinished(reader, history.read[reader])) Hazard(pipe_, access, address, reader);
    }
    history.writer = pipe_;
    history.written = now_[pipe_];
  }
  return buffers_[buffer].data() + address;
}

std::byte* Core::TouchGlobal(Access access, const void* device, int64_t size, int64_t moved) {
  (access == Access::kRead ? counters_.loads[standin::AllocationSize(device)]
                           : counters_.stored_bytes) += moved;
  const auto begin = reinterpret_cast<uintptr_t>(device);
  std::erase_if(stores_, [&](const GlobalStore& store) {
    return store.time <= std::min(known_[kLoad][kStore], known_[kStore][kStore]);
  });
  for (const GlobalStore& store : stores_) {
    Require(HasFinished(kStore, store.time) || store.end <= begin || begin + size <= store.begin,
            "device memory is used before a store to it has finished");
  }
  if (pipe_ == kStore) stores_.push_back({begin, begin + size, now_[kStore]});
  return standin::Resolve(device, size);
}

Core::Flag& Core::FlagFor(Pipe from, Pipe to, int event) {
  Require(from != to && Has(from) && Has(to), "a flag must join two of this core's pipes");
  Require(event >= 1 && event <= 5, "event 0 is PTO's own, and 6 and 7 are reserved");
  return flags_[from][to][event];
}

void Core::SetFlag(Pipe from, Pipe to, int event) {
  Flag& flag = FlagFor(from, to, event);
  Require(!flag.set, "a flag is set twice before its wait");
  // The scalar pipe issues every instruction, so its own waits have always run by then.
  Require(to == kScalar || known_[from][to] >= flag.awaited,
          "a flag may be set again before its last wait has run");
  flag = {true, known_[from]};
  flag.times[from] = now_[from];
}

void Core::WaitFlag(Pipe from, Pipe to, int event, const char* file, int line) {
  Flag& flag = FlagFor(from, to, event);
  Require(flag.set, "a wait has no flag, so the core would hang");
  flag.set = false;
  flag.awaited = ++now_[to];
  if (const Sabotage& sabotage = TheSabotage(); sabotage.seen != nullptr) {
    const std::string site = std::string(std::strrchr(file, '/') + 1) + ":" + std::to_string(line);
    sabotage.seen->insert(site);
    if (site == sabotage.toothless_wait) return;
  }
  std::ranges::transform(known_[to], flag.times, known_[to].begin(), std::ranges::max);
}

void Core::Barrier(Pipe pipe) {
  Require(pipe != kScalar && (pipe != kVector || chip_ != Chip::kA5),
          "this chip has no barrier for that pipe");
  if (TheSabotage().drop_barriers) return;
  if (pipe == kAllPipes) {
    known_.fill(now_);
  } else {
    known_[pipe][pipe] = now_[pipe];
  }
}

void Core::Finish() const {
  for (const auto& from : flags_) {
    for (const auto& to : from)
      Require(std::ranges::none_of(to, &Flag::set), "a flag is still set when the kernel ends");
  }
}

void MultiplyAdd(float* __restrict sums, const float* left, const float* right, int m, int k,
                 int n) {
  for (int row = 0; row < m; ++row) {
    for (int j = 0; j < k; ++j) {
      const float factor = left[row * k + j];
      for (int column = 0; column < n; ++column)
        sums[row * n + column] += factor * right[j * n + column];
    }
  }
}

}  // namespace linalgd::model
