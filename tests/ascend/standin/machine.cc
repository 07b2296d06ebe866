#include "tests/ascend/standin/machine.h"

#include <iostream>
#include <utility>

namespace linalgd::standin {
namespace {

// An idle stream is slow to start, so a caller that does not wait for it reads poison.
constexpr std::chrono::microseconds kWakeDelay{100};

thread_local int running_card = -1;
// The blocks that the running kernel has touched, which also saves taking the lock for each load.
thread_local std::vector<std::pair<uintptr_t, std::shared_ptr<Block>>> touched;

bool Covers(uintptr_t base, const Block& block, const void* address, int64_t size) {
  const auto begin = reinterpret_cast<uintptr_t>(address);
  return begin >= base && begin - base + size <= static_cast<uintptr_t>(block.size);
}

const auto& Touch(const void* device, int64_t size) {
  for (auto known = touched.rbegin(); known != touched.rend(); ++known) {
    if (Covers(known->first, *known->second, device, size)) return *known;
  }
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  const std::shared_ptr<Block> block = machine.Find(device, size);
  if (block == nullptr || block->card != running_card) {
    throw KernelFault("a kernel reached outside its card's live allocations");
  }
  const auto next = machine.blocks.upper_bound(reinterpret_cast<uintptr_t>(device));
  return touched.emplace_back(std::prev(next)->first, block);
}

int64_t Microseconds(Time time) { return time.time_since_epoch() / std::chrono::microseconds(1); }

}  // namespace

Machine& Machine::Get() {
  static Machine& machine = *new Machine;
  return machine;
}

int Machine::Violation(int status, const std::string& what) {
  std::cerr << "ACL stand-in: violation: " + what + "\n";
  violations.push_back(what);
  return status;
}

std::shared_ptr<Block> Machine::Find(const void* address, int64_t size) const {
  auto found = blocks.upper_bound(reinterpret_cast<uintptr_t>(address));
  if (found == blocks.begin()) return nullptr;
  --found;
  return Covers(found->first, *found->second, address, size) ? found->second : nullptr;
}

void Machine::FaultStream(Stream& stream, int status) {
  stream.error = status;
  if (stream.stops_on_failure == true) stream.context->stopped_by = status;
  stream.changed.notify_all();
}

void Machine::DropTasks(Stream& stream) {
  for (; stream.tasks.size() > (stream.busy ? 1U : 0U); stream.tasks.pop_back()) {
    for (const auto& block : stream.tasks.back().blocks) --block->users;
  }
}

void Machine::RunStream(Stream& stream) {
  running_card = stream.context->card;
  std::unique_lock lock(mutex);
  while (true) {
    const bool was_idle = stream.tasks.empty();
    stream.changed.wait(
        lock, [&] { return stream.closing || (!stream.tasks.empty() && !stream.context->hung); });
    if (stream.closing) return;
    if (stream.context->stopped_by != kOk || cards[running_card].dead) {
      DropTasks(stream);
      stream.changed.notify_all();
      continue;
    }
    stream.busy = true;
    const Task& task = stream.tasks.front();
    const bool is_work = std::string_view(task.kind) != "event";
    lock.unlock();
    if (was_idle) std::this_thread::sleep_for(kWakeDelay);
    const Time begin = std::chrono::steady_clock::now();
    if (is_work && delay.count() > 0) std::this_thread::sleep_for(delay);
    std::optional<std::string> failure;
    try {
      task.run();
    } catch (const KernelFault& error) {
      failure = error.what();
    }
    const Time end = std::chrono::steady_clock::now();
    lock.lock();
    for (const auto& [base, block] : std::exchange(touched, {})) {
      if (!blocks.contains(base)) failure = "memory was freed under a running kernel";
    }
    if (failure) FaultStream(stream, Violation(kVectorCoreException, *failure));
    if (trace && is_work) {
      *trace += std::to_string(running_card) + " " + std::to_string(stream.number) + " " +
                task.kind + " " + std::to_string(Microseconds(begin)) + " " +
                std::to_string(Microseconds(end)) + " " + std::to_string(task.bytes) + "\n";
    }
    for (const auto& block : task.blocks) --block->users;
    stream.tasks.pop_front();
    stream.busy = false;
    if (stream.tasks.empty()) stream.changed.notify_all();
  }
}

std::byte* Resolve(const void* device, int64_t size) {
  const auto& [base, block] = Touch(device, size);
  return block->storage.get() + (reinterpret_cast<uintptr_t>(device) - base);
}

int64_t AllocationSize(const void* device) { return Touch(device, 1).second->size; }

Counters LastBatch() {
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  return machine.last_batch;
}

void Inject(Fault fault, int64_t call) {
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  machine.fault = fault;
  machine.calls_until_fault = call;
}

bool FaultIsPending() {
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  return machine.calls_until_fault > 0;
}

std::vector<std::string> TakeViolations() {
  Machine& machine = Machine::Get();
  const std::lock_guard lock(machine.mutex);
  return std::exchange(machine.violations, {});
}

}  // namespace linalgd::standin
