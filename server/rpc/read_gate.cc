#include "server/rpc/read_gate.h"

namespace linalgd {
namespace {

using std::chrono::milliseconds;

// After this a read no longer holds its slot, and after that a call reads without one.
constexpr milliseconds kMaxHold{250};
constexpr milliseconds kMaxWait{2000};

}  // namespace

ReadGate::ReadGate(int64_t slots)
    : slots_(slots), timer_(kMaxHold / 5, [this] {
        std::unique_lock lock(mutex_);
        const Clock::time_point lapsed = Clock::now() - kMaxHold;
        std::erase_if(reading_since_, [&](const auto& read) { return read.second < lapsed; });
        Admit(std::move(lock));
      }) {}

void ReadGate::Read(Call& call, grpc::ByteBuffer* request) {
  std::unique_lock lock(mutex_);
  if (turns_.empty() && reading_since_.size() < slots_) {
    reading_since_[&call] = Clock::now();
    lock.unlock();
    return call.Read(request);
  }
  const auto [queue, is_new] = waiters_.try_emplace(call.context().peer());
  if (is_new) turns_.push_back(queue->first);
  queue->second.push_back({&call, request, Clock::now()});
  Admit(std::move(lock));
}

void ReadGate::Leave(Call& call) {
  std::unique_lock lock(mutex_);
  reading_since_.erase(&call);
  Admit(std::move(lock));
}

void ReadGate::Admit(std::unique_lock<std::mutex> lock) {
  while (!turns_.empty()) {
    const auto queue = waiters_.find(turns_.front());
    const Waiter next = queue->second.front();
    const Clock::time_point now = Clock::now();
    if (reading_since_.size() >= slots_ && now - next.since < kMaxWait) return;
    queue->second.pop_front();
    turns_.pop_front();
    if (queue->second.empty()) {
      waiters_.erase(queue);
    } else {
      turns_.push_back(queue->first);
    }
    reading_since_[next.call] = now;
    lock.unlock();
    next.call->Read(next.request);
    lock.lock();
  }
}

}  // namespace linalgd
