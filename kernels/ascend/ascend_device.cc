#include "kernels/ascend/ascend_device.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/runtime/ascend_stream.h"

namespace linalgd::ascend {
namespace {

constexpr auto kKernels = std::to_array<Kernel>({
    {"solve_triangular", CanSolve, SolveTriangular},
    {"argmin", CanSearch, ArgMin},
    {"argmax", CanSearch, ArgMax},
    {"cho_solve", CanSolve, ChoSolve},
    {"nearest", CanFindNearest, Nearest},
    {"sum", CanSum, Sum},
    {"cast", CanCast, CastEach},
    {"add", CanCombine, Elementwise},
    {"subtract", CanCombine, Elementwise},
    {"multiply", CanCombine, Elementwise},
    {"divide", CanDivide, Elementwise},
    {"minimum", CanCombine, Elementwise},
    {"maximum", CanCombine, Elementwise},
    {"masked_fill", CanMove, MaskedFill},
    {"fill", CanMove, Move},
    {"broadcast_lane", CanMove, Move},
    {"interleave", CanMove, Move},
    {"deinterleave", CanMove, Move},
    {"slice", CanMove, Move},
    {"update_slice", CanMove, Move},
    {"reshape", CanMove, Move},
    {"transpose", CanMove, Move},

});

class AscendDevice final : public Device {
 public:
  AscendDevice(std::unique_ptr<Card> card, Clock::duration timeout)
      : card_(std::move(card)),
        timeout_(timeout),
        traits_{.name = absl::StrCat("ascend:", card_->id()),
                .description = absl::StrCat(card_->chip(), ", ", card_->vector_cores(),
                                            " vector cores, ", card_->memory_bytes() >> 20, " MiB"),
                // The pool rounds each block up by as much as an eighth.
                .memory_bytes = card_->memory_bytes() / 9 * 8} {}

  const DeviceTraits& traits() const override { return traits_; }

  bool Supports(std::string_view op, const Attributes& attributes,
                std::span<const TensorSpec> inputs) const override {
    const Kernel* kernel = FindKernel(op);
    return kernel != nullptr && kernel->supports(attributes, inputs);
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
