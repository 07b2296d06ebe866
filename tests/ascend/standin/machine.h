// The stand-in's cards, memory and streams. One lock guards all of it; tasks run outside the lock.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include <thread>

#include "tests/ascend/standin/standin.h"

namespace linalgd::standin {

using Time = std::chrono::steady_clock::time_point;

// The runtime's codes, written out again so that a slip in the product's copy shows.
enum Status : int {
  kOk = 0,
  kBadParameter = 107000,
  kNotInitialized = 100001,
  kRepeatedInit = 100002,
  kBadDevice = 107001,
  kNoContext = 107002,
  kOtherContext = 107003,
  kUnsupported = 207000,
  kOutOfMemory = 207001,
  kInternalError = 507000,
  kHeartbeatLost = 507010,
  kVectorCoreException = 507035,
  kStreamTimeout = 507046,
};

struct Card {
  int references = 0;
  int64_t allocated = 0;
  bool dead = false;
};

struct Context {
  int card = 0;
  int stopped_by = kOk;  // A fault in stop mode halts all its streams.
  bool hung = false;
};

struct Event {
  Context* context = nullptr;
  bool timed = false;
  const void* stream = nullptr;  // Of its last record.
  std::optional<Time> reached;
};

// Fresh and freed memory is poisoned. A card's addresses are not the host's, and are never reused.
struct Block {
  std::unique_ptr<std::byte, decltype(&std::free)> storage{nullptr, std::free};
  int64_t size = 0;
  int card = -1;  // -1 for pinned host memory.
  int users = 0;  // Queued copies.
};

struct Task {
  const char* kind = nullptr;  // "copy", "kernel" or "event".
  std::function<void()> run;
  std::vector<std::shared_ptr<Block>> blocks;
  size_t bytes = 0;  // A copy's.
};

struct Stream {
  Context* context = nullptr;
  int number = 0;
  std::optional<bool> stops_on_failure;
  std::deque<Task> tasks;  // The first is running if `busy`.
  bool busy = false;
  bool closing = false;
  int error = kOk;
  Counters counters;  // Its thread's, while it has tasks.
  std::condition_variable changed;
  std::thread thread;
};

struct Machine {
  static Machine& Get();

  // Records a breach of the contract, and returns `status`.
  int Violation(int status, const std::string& what);
  // The live block that covers the range, or null.
  std::shared_ptr<Block> Find(const void* address, int64_t size) const;
  // Its thread's body.
  void RunStream(Stream& stream);
  void FaultStream(Stream& stream, int status);
  void DropTasks(Stream& stream);

  std::mutex mutex;
  bool initialized = false;
  std::string chip;
  int64_t cube_cores = 0;
  bool can_abort = true;
  int64_t card_bytes = 0;
  std::chrono::microseconds delay{};
  std::vector<Card> cards;
  std::map<const void*, std::unique_ptr<Context>> contexts;
  std::map<const void*, std::unique_ptr<Stream>> streams;
  std::map<const void*, std::shared_ptr<Event>> events;
  std::map<uintptr_t, std::shared_ptr<Block>> blocks;
  uintptr_t next_address = uintptr_t{1} << 62;  // No processor can follow it.
  int streams_made = 0;

  Fault fault = Fault::kRefusal;
  int64_t calls_until_fault = 0;
  std::vector<std::string> violations;
  std::optional<std::string> trace;
  Counters last_batch;
};

}  // namespace linalgd::standin
