// Streams, events and launches.

#include <utility>

#include "tests/ascend/standin/call.h"

namespace linalgd::standin {

void Launch(void* handle, CoreKind kind, uint32_t blocks, bool built_for_a5,
            std::function<void(uint32_t, CoreCounters&)> kernel) {
  Call call("a launch", Needs::kLiveCard);
  Stream* stream = call.OwnStream(handle);
  if (stream == nullptr) return;
  if (blocks == 0 || blocks > 65535) {
    call.Refuse("the number of blocks is out of range");
  } else if (built_for_a5 != call.machine.chip.starts_with("Ascend950")) {
    call.Refuse("the kernel was built for another chip");
  } else {
    // Backwards, since no block may count on an earlier one.
    const auto run = [stream, kind, blocks, kernel = std::move(kernel)] {
      ++stream->counters.launches;
      for (uint32_t block = blocks; block-- > 0;)
        kernel(block, stream->counters.cores[{kind, block}]);
    };
    call.Queue(*stream, {"kernel", run, {}});
  }
}

extern "C" {

int aclrtCreateStream(void** handle) {
  const Call call("aclrtCreateStream", Needs::kLiveCard);
  if (call.status() != kOk) return call.status();
  if (call.context() == nullptr)
    return call.Refuse("a fault on a default context would stop its other users");
  auto stream = std::make_unique<Stream>();
  stream->context = call.context();
  stream->number = call.machine.streams_made++;
  stream->thread = std::thread(&Machine::RunStream, &call.machine, std::ref(*stream));
  *handle = stream.get();
  call.machine.streams[*handle] = std::move(stream);
  return kOk;
}

int aclrtSetStreamFailureMode(void* handle, uint64_t mode) {
  Call call("aclrtSetStreamFailureMode", Needs::kLiveCard);
  Stream* stream = call.OwnStream(handle);
  if (stream == nullptr) return call.status();
  if (stream->stops_on_failure.has_value() || mode > 1)
    return call.Refuse("the mode is unknown or already set");
  stream->stops_on_failure = mode == 1;
  return kOk;
}

int aclrtSynchronizeStreamWithTimeout(void* handle, int32_t milliseconds) {
  Call call("aclrtSynchronizeStreamWithTimeout", Needs::kLiveCard);
  Stream* stream = call.OwnStream(handle);
  if (stream == nullptr) return call.status();
  if (milliseconds <= 0) return call.Refuse("the wait has no bound");
  // A hang times out at once, so that tests need not choose between speed and spurious time-outs.
  const bool ended =
      stream->changed.wait_for(call.lock, std::chrono::milliseconds(milliseconds),
                               [&] { return stream->tasks.empty() || stream->context->hung; });
  if (!ended || stream->context->hung) return call.Fail(kStreamTimeout);
  if (call.machine.cards[stream->context->card].dead) return call.Fail(kHeartbeatLost);
  if (stream->counters.launches > 0) call.machine.last_batch = std::exchange(stream->counters, {});
  const int error = stream->context->stopped_by != kOk ? stream->context->stopped_by
                                                       : std::exchange(stream->error, kOk);
  return error == kOk ? kOk : call.Fail(error);
}

int aclrtStreamAbort(void* handle) {
  Call call("aclrtStreamAbort", Needs::kAnyCard);
  Stream* stream = call.OwnStream(handle);
  if (stream == nullptr) return call.status();
  if (!call.machine.can_abort) return call.Fail(kUnsupported);
  call.machine.DropTasks(*stream);
  stream->changed.wait(call.lock, [&] { return stream->tasks.empty(); });
  return kOk;
}

int aclrtDestroyStreamForce(void* handle) {
  Call call("aclrtDestroyStreamForce", Needs::kAnyCard);
  Stream* stream = call.OwnStream(handle);
  if (stream == nullptr) return call.status();
  // The real call only declines to wait, so such work would go on using its memory.
  if (!stream->tasks.empty())
    call.Refuse("the stream has work that was neither awaited nor aborted");
  call.machine.DropTasks(*stream);
  stream->closing = true;
  stream->changed.notify_all();
  const auto owned = call.machine.streams.extract(handle);
  call.lock.unlock();
  stream->thread.join();
  return kOk;
}

int aclrtCreateEventExWithFlag(void** handle, uint32_t flags) {
  const Call call("aclrtCreateEventExWithFlag", Needs::kLiveCard);
  if (call.status() != kOk) return call.status();
  auto event =
      std::make_shared<Event>(Event{.context = call.context(), .timed = (flags & 8U) != 0});
  *handle = event.get();
  call.machine.events[*handle] = std::move(event);
  return kOk;
}

int aclrtRecordEvent(void* event_handle, void* handle) {
  Call call("aclrtRecordEvent", Needs::kLiveCard);
  Stream* stream = call.OwnStream(handle);
  if (stream == nullptr) return call.status();
  const auto found = call.machine.events.find(event_handle);
  if (found == call.machine.events.end()) return call.Refuse("no such event");
  const std::shared_ptr<Event> event = found->second;
  event->stream = handle;
  event->reached.reset();
  return call.Queue(*stream, {"event",
                              [event] {
                                const std::lock_guard lock(Machine::Get().mutex);
                                event->reached = std::chrono::steady_clock::now();
                              },
                              {}});
}

int aclrtEventElapsedTime(float* milliseconds, void* first, void* second) {
  const Call call("aclrtEventElapsedTime", Needs::kLiveCard);
  if (call.status() != kOk) return call.status();
  if (!call.machine.events.contains(first) || !call.machine.events.contains(second))
    return call.Refuse("no such event");
  const Event& begin = *call.machine.events[first];
  const Event& end = *call.machine.events[second];
  if (begin.context->stopped_by != kOk) return call.Fail(begin.context->stopped_by);
  if (begin.context->hung) return call.Fail(kStreamTimeout);
  if (!begin.timed || !end.timed || begin.stream != end.stream || !begin.reached || !end.reached) {
    return call.Refuse("the events are not both timed, reached and on one stream");
  }
  *milliseconds = std::chrono::duration<float, std::milli>(*end.reached - *begin.reached).count();
  return kOk;
}

int aclrtDestroyEvent(void* handle) {
  const Call call("aclrtDestroyEvent", Needs::kAnyCard);
  if (call.status() != kOk) return call.status();
  return call.machine.events.erase(handle) == 1 ? kOk : call.Refuse("no such event");
}

}  // extern "C"

}  // namespace linalgd::standin
