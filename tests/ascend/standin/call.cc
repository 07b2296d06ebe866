#include "tests/ascend/standin/call.h"

namespace linalgd::standin {

ThreadState& ThisThread() {
  thread_local ThreadState state;
  return state;
}

Call::Call(const char* name, Needs needs) : name_(name), status_(Check(needs)) {}

int Call::Check(Needs needs) const {
  if (!machine.initialized) return Refuse("aclInit has not been called", kNotInitialized);
  const int card = ThisThread().card;
  if (needs != Needs::kRuntime &&
      (card < 0 || (ThisThread().context != nullptr && context() == nullptr))) {
    return Refuse("this thread has no current context", kNoContext);
  }
  if (machine.calls_until_fault > 0 && --machine.calls_until_fault == 0) {
    if (const int status = Strike(); status != kOk) return Fail(status);
  }
  return needs == Needs::kLiveCard && machine.cards[card].dead ? Fail(kHeartbeatLost) : kOk;
}

int Call::Strike() const {
  if (machine.fault == Fault::kRefusal) return kInternalError;
  if (machine.fault == Fault::kMemory) return kOutOfMemory;
  // This call reads the times of work that has ended, so a hang has to wait for the next.
  if (machine.fault == Fault::kHang && std::string_view(name_) == "aclrtEventElapsedTime") {
    machine.calls_until_fault = 1;
    return kOk;
  }
  if (machine.fault == Fault::kCard && ThisThread().card >= 0)
    machine.cards[ThisThread().card].dead = true;
  for (const auto& [handle, stream] : machine.streams) {
    if (stream->context != context()) continue;
    if (machine.fault == Fault::kHang) stream->context->hung = true;
    if (machine.fault != Fault::kKernel) continue;
    machine.DropTasks(*stream);
    machine.FaultStream(*stream, kVectorCoreException);
  }
  return kOk;
}

int Call::Fail(int status) const {
  ThisThread().last_error = status;
  ThisThread().message = std::string("stand-in: ") + name_ + " failed";
  return status;
}

int Call::Refuse(const std::string& why, int status) const {
  return Fail(machine.Violation(status, name_ + (": " + why)));
}

Context* Call::context() const {
  const auto found = machine.contexts.find(ThisThread().context);
  return found == machine.contexts.end() ? nullptr : found->second.get();
}

Stream* Call::OwnStream(const void* handle) {
  if (status_ != kOk) return nullptr;
  const auto found = machine.streams.find(handle);
  if (found == machine.streams.end()) {
    status_ = Refuse("no such stream");
  } else if (found->second->context != context()) {
    status_ = Refuse("the stream belongs to another context", kOtherContext);
  }
  return status_ == kOk ? found->second.get() : nullptr;
}

int Call::Queue(Stream& stream, Task task) const {
  if (stream.context->stopped_by != kOk) return Fail(stream.context->stopped_by);
  for (const auto& block : task.blocks) ++block->users;
  stream.tasks.push_back(std::move(task));
  stream.changed.notify_all();
  return kOk;
}

}  // namespace linalgd::standin
