#include "tests/support/deferring_device.h"

#include <cstring>
#include <functional>
#include <utility>

#include "kernels/cpu/cpu_device.h"

namespace linalgd::test {
namespace {

class DeferringStream final : public Stream {
 public:
  DeferringStream(std::unique_ptr<Stream> real, DeviceControl& control)
      : real_(std::move(real)), control_(control) {}

  void Upload(std::byte* device, const std::byte* host, int64_t size) override {
    control_.uploaded_bytes += size;
    work_.emplace_back([=, this] { real_->Upload(device, host, size); });
  }
  void Download(std::byte* host, const std::byte* device, int64_t size) override {
    work_.emplace_back([=, this] { real_->Download(host, device, size); });
  }
  void Enqueue(Launch& launch) override {
    control_.RecordLaunch(launch);
    work_.emplace_back([&launch, this] { real_->Enqueue(launch); });
  }

  absl::StatusOr<StreamTimes> Synchronize() override {
    control_.PassGate();
    if (control_.failing_synchronizes > 0) {
      --control_.failing_synchronizes;
      return absl::InternalError("injected fault");
    }
    RunQueued();
    return real_->Synchronize();
  }

  // Work behind a fault may still run, as on real hardware.
  ~DeferringStream() override { RunQueued(); }

 private:
  void RunQueued() {
    for (const auto& work : std::exchange(work_, {})) work();
  }

  const std::unique_ptr<Stream> real_;
  DeviceControl& control_;
  std::vector<std::function<void()>> work_;
};

class DeferringDevice final : public Device {
 public:
  DeferringDevice(const std::string& name, DeviceControl& control, int64_t memory_bytes)
      : traits_{.name = name, .memory_bytes = memory_bytes}, control_(control) {}

  const DeviceTraits& traits() const override { return traits_; }

  bool Supports(std::string_view op, const Attributes& attributes,
                std::span<const TensorSpec> inputs) const override {
    return !inputs.empty() && inputs[0].dtype != DType::kFloat64 &&
           cpu_->Supports(op, attributes, inputs);
  }

  absl::StatusOr<Buffer> Allocate(int64_t size) override {
    if (control_.live_bytes + size > traits_.memory_bytes)
      return Fail(Reason::kOutOfMemory, "the device is full");
    LINALGD_ASSIGN_OR_RETURN(const Buffer block, cpu_->Allocate(size));
    std::memset(block.data(), 0xFF, size);
    control_.live_bytes += size;
    return Buffer(
        {block.data(), [block, &live = control_.live_bytes](std::byte*) { live -= block.size(); }},
        size);
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    if (control_.lost) return absl::InternalError("injected loss");
    return std::make_unique<DeferringStream>(ValueOrThrow(cpu_->NewStream()), control_);
  }

 private:
  const DeviceTraits traits_;
  DeviceControl& control_;
  const std::unique_ptr<Device> cpu_ = cpu::NewCpuDevice(2);
};

}  // namespace

void DeviceControl::Hold() {
  const std::lock_guard lock(mutex_);
  held_ = true;
}

void DeviceControl::Release() {
  const std::lock_guard lock(mutex_);
  held_ = false;
  changed_.notify_all();
}

void DeviceControl::LetThrough(int count) {
  const std::lock_guard lock(mutex_);
  let_through_ = arrived_ - waiting_ + count;
  changed_.notify_all();
}

void DeviceControl::AwaitHeldStreams(int count) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return waiting_ >= count; });
}

void DeviceControl::PassGate() {
  std::unique_lock lock(mutex_);
  ++waiting_;
  const int turn = arrived_++;
  changed_.notify_all();
  changed_.wait(lock, [&] { return !held_ || turn < let_through_; });
  --waiting_;
}

void DeviceControl::RecordLaunch(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  launches_.push_back(absl::StrCat(std::string(launch.op), " x", launch.items.size()));
}

std::vector<std::string> DeviceControl::launches() const {
  const std::lock_guard lock(mutex_);
  return launches_;
}

std::unique_ptr<Device> NewDeferringDevice(const std::string& name, DeviceControl& control,
                                           int64_t memory_bytes) {
  return std::make_unique<DeferringDevice>(name, control, memory_bytes);
}

}  // namespace linalgd::test
