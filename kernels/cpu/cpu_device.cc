#include "kernels/cpu/cpu_device.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "kernels/cpu/elementwise/fused.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/runtime/blas.h"
#include "kernels/cpu/runtime/spare_blocks.h"
#include "kernels/cpu/runtime/targets.h"
#include "kernels/ops/catalog.h"

namespace linalgd::cpu {
namespace {

// How long a kernel runs before it counts as long, and so stops for a job's timeout.
constexpr std::chrono::milliseconds kLongRun{100};
// Each costs only a sleeping thread.
constexpr int kSpareStreams = 18;

const Kernel* FindKernel(std::string_view op) {
  static const auto& by_op = *[] {
    auto* table = new std::unordered_map<std::string_view, Kernel>;
    for (const auto rows :
         {SolveKernels, ArgExtremeKernels, TopKernels, NearestKernels, CdistKernels, SumKernels,
          CastKernels, CholeskyKernels, CholeskyChangeKernels, LuKernels, OrthogonalKernels,
          MatmulKernels, ElementwiseKernels, MovementKernels, GatheringKernels, BitKernels}) {
      for (Kernel kernel : rows()) {
        kernel.obeys_timeout = FindOp(kernel.op)->obeys_timeout();
        table->emplace(kernel.op, kernel);
      }
    }
    return table;
  }();
  const auto found = by_op.find(op);
  return found != by_op.end() ? &found->second : nullptr;
}

std::vector<Target> TargetsThatRunHere(bool wanted) {
  std::vector<Target> targets = CompiledTargets();
  std::erase_if(targets, [&](const Target& target) { return target.runs_here != wanted; });
  return targets;
}

std::vector<Target> TargetsFrom(std::string_view widest) {
  std::vector<Target> targets = TargetsThatRunHere(true);
  const auto first = std::ranges::find(targets, widest, &Target::name);
  if (first != targets.end()) targets.erase(targets.begin(), first);
  return targets;
}

std::vector<std::string> NamesOf(const std::vector<Target>& targets) {
  std::vector<std::string> names(targets.size());
  std::ranges::transform(targets, names.begin(), &Target::name);
  return names;
}

// Runs each call at once.
class CpuStream final : public Stream {
 public:
  CpuStream(ThreadPool& pool, std::span<const Target> targets) : pool_(pool), targets_(targets) {}

  void Upload(std::byte* device, const std::byte* host, int64_t size) override {
    Copy(device, host, size);
  }
  void Download(std::byte* host, const std::byte* device, int64_t size) override {
    Copy(host, device, size);
  }

  void Enqueue(Launch& launch) override {
    const Kernel& kernel = *FindKernel(launch.op);
    Run(std::array{&launch}, kernel.obeys_timeout,
        [&](const Executor& executor) { kernel.run(launch, executor); });
  }

  void EnqueueFused(std::span<Launch* const> launches) override {
    Run(launches, /*obeys_timeout=*/false,
        [&](const Executor& executor) { RunFused(launches, executor); });
  }

  absl::StatusOr<StreamTimes> Synchronize() override { return std::exchange(times_, {}); }

 private:
  // The launches have the same jobs, and get equal parts of the time.
  void Run(std::span<Launch* const> launches, bool obeys_timeout,
           absl::FunctionRef<void(const Executor&)> kernel) {
    pool_.Occupy([&] {
      const Clock::time_point start = Clock::now();
      Launch& first = *launches.front();
      LaunchState state{pool_, targets_[first.target].bit, first.turn, first.workspace};
      if (obeys_timeout) state.timeouts_from = start + kLongRun;
      UseTarget(state.target);
      kernel(Executor(state));
      for (LaunchItem& item : first.items) {
        if (state.stopped && !state.IsWanted(item)) item.fault = item.cancel_token->Stopped();
      }
      const Seconds time = Clock::now() - start - state.paused_time;
      for (Launch* launch : launches) launch->time = time / launches.size();
      times_.kernel += time;
    });
  }

  void Copy(std::byte* to, const std::byte* from, int64_t size) {
    const Clock::time_point start = Clock::now();
    if (size > 0) std::memcpy(to, from, size);
    times_.transfer += Clock::now() - start;
  }

  ThreadPool& pool_;
  const std::span<const Target> targets_;
  StreamTimes times_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, int64_t spare_bytes, std::string_view widest)
      : targets_(TargetsFrom(widest)),
        traits_{.name = "cpu",
                .description = absl::StrCat(targets_.front().name, " kernels, ", threads,
                                            threads == 1 ? " thread" : " threads"),
                .uses_host_memory = true,
                .max_streams = threads,
                .spare_streams = kSpareStreams,
                .targets = NamesOf(targets_)},
        pool_(threads),
        spare_(std::make_shared<SpareBlocks>(spare_bytes)) {
    MakeBlasSerial();
  }

  const DeviceTraits& traits() const override { return traits_; }

  bool Supports(std::string_view op, const Attributes& /*attributes*/,
                std::span<const TensorSpec> /*inputs*/) const override {
    return FindKernel(op) != nullptr;
  }

  Fusion FusionOf(std::string_view op, const Attributes& attributes,
                  std::span<const TensorSpec> inputs) const override {
    return cpu::FusionOf(op, attributes, inputs);
  }

  absl::StatusOr<Buffer> Allocate(int64_t size) override { return spare_->Allocate(size); }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<CpuStream>(pool_, targets_);
  }

 private:
  const std::vector<Target> targets_;
  const DeviceTraits traits_;
  ThreadPool pool_;
  const std::shared_ptr<SpareBlocks> spare_;
};

}  // namespace

std::vector<std::string> SimdTargets() { return NamesOf(TargetsThatRunHere(true)); }

std::vector<std::string> AbsentSimdTargets() { return NamesOf(TargetsThatRunHere(false)); }

std::unique_ptr<Device> NewCpuDevice(int threads, int64_t spare_bytes, std::string_view widest) {
  return std::make_unique<CpuDevice>(threads, spare_bytes, widest);
}

}  // namespace linalgd::cpu
