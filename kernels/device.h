// The whole contract between the engine and a back end.
//
// Ownership: whoever queues work on a stream keeps every buffer, host byte and Launch that it named
// alive and unchanged until Synchronize returns, and always calls Synchronize. After a failed
// Synchronize the stream is destroyed first, and only then those buffers.
//
// Errors: nothing here aborts or throws. Queueing cannot fail; Synchronize reports for it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/cancel_token.h"
#include "core/job.h"
#include "core/status.h"

namespace linalgd {

// Device memory. Only the device may follow its address. It must not outlive the device.
using Buffer = Bytes;

constexpr int64_t DivideUp(int64_t total, int64_t part) { return (total + part - 1) / part; }

// A tensor in device memory, owned elsewhere.
struct View {
  std::byte* data = nullptr;
  const TensorSpec* spec = nullptr;
  const std::string* resident_id = nullptr;  // Set for a resident input: its CopyKey::id.
  bool transient = false;                    // An output that only the launches fused with it read.

  template <typename T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

inline std::vector<TensorSpec> SpecsOf(std::span<const View> views) {
  std::vector<TensorSpec> specs;
  specs.reserve(views.size());
  for (const View& view : views) specs.push_back(*view.spec);
  return specs;
}

// One job's part of a launch. Its outputs overlap nothing, except that in host memory an append
// (Op::appends) may start where its first input does, whose bytes it must then leave alone.
struct LaunchItem {
  std::vector<View> inputs;
  std::vector<View> outputs;
  // Set by the time Synchronize returns if this item alone failed, as with a zero pivot. Its
  // outputs are then undefined, and later launches must tolerate reading them.
  absl::Status fault;
  // Once it is cancelled a back end may stop early, with the token's error as the fault.
  const CancelToken* cancel_token = nullptr;
};

// Names one of a resident tensor's copies on a device.
struct CopyKey {
  auto operator<=>(const CopyKey&) const = default;

  std::string id;
  std::string layout;  // The back end's word for it. Empty for the tensor's own bytes.
};

// How to make a copy of a resident tensor in host memory. `fill` may run later, on any thread.
struct CopyRequest {
  int64_t size = 0;
  std::function<void(const std::byte* tensor, std::byte* copy)> fill;
};

// What the engine lends a back end for the length of one Enqueue, on the stream's own thread.
class Workspace {
 public:
  // As Device::Allocate, but it drops cached copies to make room.
  virtual absl::StatusOr<Buffer> Allocate(int64_t size) = 0;
  virtual std::optional<Buffer> FindCopy(const CopyKey& key) = 0;
  // Work that fills the buffer must be queued already. Other batches find it once this one has
  // succeeded, and for no longer than the tensor is resident.
  virtual void KeepCopy(const CopyKey& key, const Buffer& buffer) = 0;

  // A back end that uses host memory asks for its copies instead, and goes on without them. One
  // that is asked for often enough is made in the background, if the store has room. A tensor
  // shares its copies with those appended to it, so a copy has to say how much it covers.
  virtual bool KeepsCopiesOf(const View& input) const = 0;
  virtual void RequestCopy(const CopyKey& key, CopyRequest request) = 0;

 protected:
  ~Workspace() = default;
};

// A batch's hold on its device, which long work offers up between its parts. Only the stream's own
// thread may use it.
class Turn {
 public:
  // Whether other work should have the device now. It is cheap enough to ask every few
  // microseconds.
  virtual bool MustPause() = 0;
  // It must follow when MustPause says so, once nothing is under way on the stream. It waits until
  // the batch may go on, and returns how long that took.
  virtual Clock::duration Pause() = 0;

 protected:
  ~Turn() = default;
};

// One operation over a batch of jobs that have passed its shape rule. The items agree in dtypes and
// in the operation's batch extent. No item's result may depend on the others.
struct Launch {
  std::string_view op;
  const Attributes* attributes = nullptr;  // Complete: defaults are filled in.
  std::vector<LaunchItem> items;
  size_t target = 0;  // In DeviceTraits::targets.
  Workspace* workspace = nullptr;
  Turn* turn = nullptr;  // Null if it never has to pause.
  Seconds time{};        // Its part of StreamTimes::kernel, set by the time Synchronize returns.
};

// The part that a step can take in a run of steps that share one pass over memory.
enum class Fusion : uint8_t { kNone, kElementwise, kReduction };
inline constexpr size_t kMaxFusedLaunches = 16;

struct StreamTimes {
  Seconds transfer{};
  Seconds kernel{};
};

// Runs work in the order queued. One thread creates, uses and destroys it.
class Stream {
 public:
  virtual ~Stream() = default;

  virtual void Upload(std::byte* device, const std::byte* host, int64_t size) = 0;
  virtual void Download(std::byte* host, const std::byte* device, int64_t size) = 0;
  virtual void Enqueue(Launch& launch) = 0;
  // Has the effect of enqueuing each in turn, but need not write the transient outputs. They have
  // one item each, and are elementwise with outputs of one size, except that the last may reduce
  // the output before it. An output that is written overlaps no input from outside these launches,
  // unless the two have one spec.
  virtual void EnqueueFused(std::span<Launch* const> launches) {
    for (Launch* launch : launches) Enqueue(*launch);
  }

  // Waits for all queued work and returns its times. After a failure none of its results may be
  // used, and neither may the stream.
  virtual absl::StatusOr<StreamTimes> Synchronize() = 0;
};

struct DeviceTraits {
  std::string name;  // "cpu", "ascend:0"
  std::string description;
  // Kernels read and write host memory, so host bytes serve as buffers with no copy.
  bool uses_host_memory = false;
  int64_t memory_bytes = 0;  // Of its own; 0 if it uses the host's.
  // More would only hold batches that cannot start, out of reach of deadlines and cancels.
  int max_streams = 64;
  // Beyond those, for batches that are paused, or that start beside long ones.
  int spare_streams = 0;
  // The builds of its kernels that it can run, best first, such as the CPU's SIMD targets. Each has
  // every kernel, so one can stand in for another that is found faulty.
  std::vector<std::string> targets = {""};
};

// Thread-safe. Its streams must not outlive it.
class Device {
 public:
  virtual ~Device() = default;

  virtual const DeviceTraits& traits() const = 0;

  // Whether it computes exactly this. The specs may have rank 0, to ask about dtypes alone.
  virtual bool Supports(std::string_view op, const Attributes& attributes,
                        std::span<const TensorSpec> inputs) const = 0;

  // Of a step that it supports. One that can fail fuses with nothing.
  virtual Fusion FusionOf(std::string_view /*op*/, const Attributes& /*attributes*/,
                          std::span<const TensorSpec> /*inputs*/) const {
    return Fusion::kNone;
  }

  // Uninitialised memory, or OUT_OF_MEMORY. Call it from a thread that holds one of its streams;
  // any thread may release the buffer.
  virtual absl::StatusOr<Buffer> Allocate(int64_t size) = 0;

  // A failure, unless it is a passing OUT_OF_MEMORY, means that the device is lost.
  virtual absl::StatusOr<std::unique_ptr<Stream>> NewStream() = 0;
};

}  // namespace linalgd
