#include "kernels/ascend/ascend_device.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/ascend/kernels.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/stack.h"

namespace linalgd::ascend {
namespace {

template <MapAction kAction>
absl::Status Each(Launch& launch, AscendStream& stream) {
  return Map(launch, stream, kAction);
}

constexpr auto kKernels = std::to_array<Kernel>({
    {"solve_triangular", CanSolve, SolveTriangular, SolveScratch},
    {"cho_solve", CanSolve, ChoSolve, SolveScratch},
    {"cholesky", CanFactor, Cholesky, CholeskyScratch},
    {"matmul", CanMultiply, Matmul},
    {"argmin", CanSearch, ArgMin},
    {"argmax", CanSearch, ArgMax},
    {"nearest", CanFindNearest, Nearest, NearestScratch},
    {"sum", CanSum, Sum},
    {"cast", CanCast, CastEach},
    {"add", CanCombine, Each<kMapAdd>},
    {"subtract", CanCombine, Each<kMapSubtract>},
    {"multiply", CanCombine, Each<kMapMultiply>},
    {"divide", CanMapFloats, Divide},
    {"minimum", CanCombine, Each<kMapMinimum>},
    {"maximum", CanCombine, Each<kMapMaximum>},
    {"square", CanCombine, Each<kMapMultiply>},
    {"abs", CanMapFloats, Each<kMapAbs>},
    {"negative", CanMapFloats, Each<kMapNegative>},
    {"sqrt", CanMapFloats, Each<kMapSqrt>},
    {"log", CanMapFloats, Each<kMapLog>},
    {"exp", CanMapFloats, Each<kMapExp>},
    {"masked_fill", CanTakeAny, MaskedFill},
    {"where", CanTakeAny, MaskedFill},
    {"concatenate", CanTakeAny, Each<kMapCopy>},
    {"fill", CanTakeAny, Each<kMapCopy>},
    {"broadcast_lane", CanTakeAny, Each<kMapCopy>},
    {"interleave", CanTakeAny, Each<kMapCopy>},
    {"deinterleave", CanTakeAny, Each<kMapCopy>},
    {"slice", CanTakeAny, Each<kMapCopy>},
    {"update_slice", CanTakeAny, Each<kMapCopy>},
    {"reshape", CanTakeAny, Each<kMapCopy>},
    {"expand_dims", CanTakeAny, Each<kMapCopy>},
    {"transpose", CanTakeAny, Each<kMapCopy>},
    {"diagonal", CanTakeAny, Diagonal},
    {"count_ones", CanTakeAny, Each<kMapCountOnes>},
    {"count_zeros", CanTakeAny, Each<kMapCountZeros>},
    {"leading_zeros", CanTakeAny, Each<kMapLeadingZeros>},
    {"sign_run", CanTakeAny, Each<kMapSignRun>},
    {"first_one", CanTakeAny, Each<kMapFirstOne>},
    {"first_zero", CanTakeAny, Each<kMapFirstZero>},
    {"division_magic", CanTakeAny, FindDivisionMagic},
});

// Each has a context and pinned memory of its own.
constexpr int kSpareStreams = 3;

class AscendDevice final : public Device {
 public:
  AscendDevice(std::unique_ptr<Card> card, Clock::duration timeout)
      : card_(std::move(card)),
        timeout_(timeout),
        traits_{.name = absl::StrCat("ascend:", card_->id()),
                .description = absl::StrCat(card_->chip(), ", ", card_->cube_cores(), " cube and ",
                                            card_->vector_cores(), " vector cores, ",
                                            card_->memory_bytes() >> 20, " MiB"),
                // The pool rounds each block up by as much as an eighth.
                .memory_bytes = card_->memory_bytes() / 9 * 8,
                .spare_streams = kSpareStreams} {}

  const DeviceTraits& traits() const override { return traits_; }

  bool Supports(std::string_view op, const Attributes& attributes,
                std::span<const TensorSpec> inputs) const override {
    const Kernel* kernel = FindKernel(op);
    if (kernel == nullptr || IsStacked(FindOp(op)->core_ranks, inputs) ||
        !kernel->supports(attributes, inputs))
      return false;
    if (kernel->scratch_bytes == nullptr || inputs[0].rank() == 0) return true;
    // Trying a step that cannot fit would empty the card's cache before it went to the CPU.
    int64_t bytes = kernel->scratch_bytes(inputs);
    for (const TensorSpec& input : inputs) bytes += input.bytes();
    return bytes <= traits_.memory_bytes;
  }

  absl::StatusOr<Buffer> Allocate(int64_t size) override { return card_->pool().Allocate(size); }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override {
    return AscendStream::Open(*card_, timeout_);
  }

 private:
  const std::unique_ptr<Card> card_;
  const Clock::duration timeout_;
  const DeviceTraits traits_;
};

}  // namespace

const Kernel* FindKernel(std::string_view op) {
  for (const Kernel& kernel : kKernels) {
    if (kernel.op == op) return &kernel;
  }
  return nullptr;
}

absl::StatusOr<std::vector<std::unique_ptr<Device>>> OpenAscendDevices(
    std::vector<int> ids, Clock::duration timeout,
    const std::function<void(const absl::Status&)>& on_skipped) {
  LINALGD_ASSIGN_OR_RETURN(const std::shared_ptr<Runtime> runtime, Runtime::Load());
  uint32_t count = 0;
  LINALGD_RETURN_IF_ERROR(
      InContext(runtime->Check("aclrtGetDeviceCount", runtime->aclrtGetDeviceCount(&count)),
                "the NPU driver is missing or not working"));
  if (count == 0)
    return Fail(Reason::kDeviceLost, "the driver reports no NPU; see npu-smi and /dev/davinci*");
  const bool named = !ids.empty();
  if (!named) {
    ids.resize(count);
    std::iota(ids.begin(), ids.end(), 0);
  }
  std::vector<std::unique_ptr<Device>> devices;
  std::vector<absl::Status> failures;
  for (const int id : ids) {
    if (static_cast<uint32_t>(id) >= count) {
      return Fail(Reason::kDeviceLost, "there is no NPU ", id, "; expected 0 to ", count - 1);
    }
    absl::StatusOr<std::unique_ptr<Card>> card = Card::Open(runtime, id);
    if (card.ok()) {
      devices.push_back(std::make_unique<AscendDevice>(*std::move(card), timeout));
    } else {
      failures.push_back(InContext(card.status(), absl::StrCat("ascend:", id)));
    }
  }
  if (!failures.empty() && (named || devices.empty())) return failures.front();
  if (on_skipped) std::ranges::for_each(failures, on_skipped);
  return devices;
}

}  // namespace linalgd::ascend
