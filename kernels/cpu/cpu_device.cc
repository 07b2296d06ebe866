#include "kernels/cpu/cpu_device.h"

#include <array>
#include <cstring>
#include <utility>

#include "hwy/targets.h"
#include "kernels/cpu/blas.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/spare_blocks.h"

namespace linalgd::cpu {
namespace {

struct Kernel {
  std::string_view op;
  void (*run)(Launch&, ThreadPool&);
};

constexpr auto kKernels = std::to_array<Kernel>({
    {"solve_triangular", SolveTriangular},
    {"argmin", ArgMin},
    {"argmax", ArgMax},
    {"cho_solve", ChoSolve},
    {"nearest", Nearest},
    {"sum", Sum},
    {"cholesky", Cholesky},
    {"matmul", Matmul},
    {"diagonal", Diagonal},
    {"add", Elementwise},
    {"subtract", Elementwise},
    {"multiply", Elementwise},
    {"divide", Elementwise},
    {"minimum", Elementwise},
    {"maximum", Elementwise},
    {"log", Log},
    {"sqrt", Sqrt},
    {"cast", CastEach},
    {"fill", Move},
    {"broadcast_lane", Move},
    {"slice", Move},
    {"update_slice", Move},
    {"reshape", Move},
    {"transpose", Move},
    {"masked_fill", MaskedFill},
    {"interleave", Interleave},
    {"deinterleave", Deinterleave},
    {"count_ones", CountBits},
    {"count_zeros", CountBits},
    {"leading_zeros", CountBits},
    {"sign_run", CountBits},
    {"first_one", CountBits},
    {"first_zero", CountBits},
    {"division_magic", FindDivisionMagic},

});

const Kernel* FindKernel(std::string_view op) {
  for (const Kernel& kernel : kKernels) {
    if (kernel.op == op) return &kernel;
  }
  return nullptr;
}

// Runs each call at once.
class CpuStream final : public Stream {
 public:
  explicit CpuStream(ThreadPool& pool) : pool_(pool) {}

  void Upload(std::byte* device, const std::byte* host, int64_t size) override {
    Copy(device, host, size);
  }
  void Download(std::byte* host, const std::byte* device, int64_t size) override {
    Copy(host, device, size);
  }

  void Enqueue(Launch& launch) override {
    pool_.Occupy([&] {
      const Clock::time_point start = Clock::now();
      FindKernel(launch.op)->run(launch, pool_);
      times_.kernel += Clock::now() - start;
    });
  }

  absl::StatusOr<StreamTimes> Synchronize() override { return std::exchange(times_, {}); }

 private:
  void Copy(std::byte* to, const std::byte* from, int64_t size) {
    const Clock::time_point start = Clock::now();
    if (size > 0) std::memcpy(to, from, size);
    times_.transfer += Clock::now() - start;
  }

  ThreadPool& pool_;
  StreamTimes times_;
};

class CpuDevice final : public Device {
 public:
  CpuDevice(int threads, int64_t spare_bytes)
      : traits_{.name = "cpu",
                .description = absl::StrCat(SimdTarget(), " kernels, ", threads,
                                            threads == 1 ? " thread" : " threads"),
                .uses_host_memory = true,
                .max_streams = threads},
        pool_(threads),
        spare_(std::make_shared<SpareBlocks>(spare_bytes)) {
    MakeBlasSerial();
  }

  const DeviceTraits& traits() const override { return traits_; }

  bool Supports(std::string_view op, const Attributes& /*attributes*/,
                std::span<const TensorSpec> /*inputs*/) const override {
    return FindKernel(op) != nullptr;
  }

  absl::StatusOr<Buffer> Allocate(int64_t size) override { return spare_->Allocate(size); }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return std::make_unique<CpuStream>(pool_);
  }

 private:
  const DeviceTraits traits_;
  ThreadPool pool_;
  const std::shared_ptr<SpareBlocks> spare_;
};

}  // namespace

std::unique_ptr<Device> NewCpuDevice(int threads, int64_t spare_bytes) {
  return std::make_unique<CpuDevice>(threads, spare_bytes);
}

std::string SimdTarget() { return hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()); }

}  // namespace linalgd::cpu
