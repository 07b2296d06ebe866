#include "server/engine/self_test.h"

#include <algorithm>

#include "kernels/ops/catalog.h"
#include "server/engine/batch.h"

namespace linalgd {
namespace {

bool SameBits(const Result& a, const Result& b) {
  const auto bits = [](const Tensor& tensor) { return tensor.bytes.chars(); };
  return std::ranges::equal(a.tensors, b.tensors, {}, bits, bits);
}

// Runs a probe as the engine runs jobs: twice over in one batch, so that batching is checked too.
class Runner {
 public:
  explicit Runner(Device& device) : device_(device) {}

  absl::StatusOr<Result> Run(const Op& op, const Probe& probe) {
    Job job{.steps = {{op.info.name, op.info.inputs, op.info.outputs, probe.attributes}},
            .returns = op.info.outputs};
    for (size_t i = 0; i < probe.inputs.size(); ++i)
      job.inputs.push_back({op.info.inputs[i], probe.inputs[i]});
    LINALGD_ASSIGN_OR_RETURN(const Plan plan, MakePlan(std::move(job), store_, {}));
    if (stream_ == nullptr) {
      LINALGD_ASSIGN_OR_RETURN(stream_, device_.NewStream());
    }
    Batch batch(device_, cache_, store_);
    batch.Enqueue({&plan, &plan}, *stream_);
    if (absl::Status status = stream_->Synchronize().status(); !status.ok()) {
      stream_.reset();
      return status;
    }
    const absl::StatusOr<Result> first = batch.Collect(0);
    absl::StatusOr<Result> second = batch.Collect(1);
    const bool agree =
        first.status() == second.status() && (!first.ok() || SameBits(*first, *second));
    if (!agree) return Fail(Reason::kInternal, "equal jobs differ within a batch");
    return second;
  }

 private:
  Device& device_;
  DeviceCache cache_{0};
  Store store_{0, nullptr};
  std::unique_ptr<Stream> stream_;
};

bool Offers(const Device& device, const Op& op, const Probe& probe) {
  std::vector<TensorSpec> specs(probe.inputs.size());
  std::ranges::transform(probe.inputs, specs.begin(), &Tensor::spec);
  return device.Supports(op.info.name, CompleteAttributes(op, probe.attributes).value(), specs);
}

// Empty if the probe passes.
std::string FindFailure(const Op& op, const Probe& probe, Runner& device, Runner& cpu) {
  const absl::StatusOr<Result> result = device.Run(op, probe);
  if (!result.ok()) {
    const Error error = ToError(result.status());
    return probe.fault_index && error.index == probe.fault_index ? "" : error.message;
  }
  if (probe.fault_index) return "no error where one is due";
  if (!op.proof.holds(CompleteAttributes(op, probe.attributes).value(), probe.inputs,
                      result->tensors))
    return "a wrong answer";
  if (!op.proof.exact) return "";
  const absl::StatusOr<Result> reference = cpu.Run(op, probe);
  return reference.ok() && std::ranges::equal(result->tensors, reference->tensors, SameAnswer)
             ? ""
             : "not the CPU's bits";
}

class ScreenedDevice final : public Device {
 public:
  ScreenedDevice(std::unique_ptr<Device> device, std::vector<KernelVerdict> failed)
      : device_(std::move(device)), failed_(std::move(failed)) {}

  const DeviceTraits& traits() const override { return device_->traits(); }
  absl::StatusOr<Buffer> Allocate(int64_t size) override { return device_->Allocate(size); }
  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override { return device_->NewStream(); }

  bool Supports(std::string_view op, const Attributes& attributes,
                std::span<const TensorSpec> inputs) const override {
    const auto is_this = [&](const KernelVerdict& kernel) {
      return kernel.op == op && kernel.dtype == inputs[0].dtype;
    };
    return std::ranges::none_of(failed_, is_this) && device_->Supports(op, attributes, inputs);
  }

 private:
  const std::unique_ptr<Device> device_;
  const std::vector<KernelVerdict> failed_;
};

}  // namespace

std::vector<DType> SupportedDTypes(const Device& device, const Op& op) {
  Attributes defaults;
  for (const AttributeInfo& attribute : op.info.attributes)
    defaults[attribute.name] = attribute.default_value;
  std::vector<DType> dtypes;
  std::ranges::copy_if(op.dtypes, std::back_inserter(dtypes), [&](DType dtype) {
    return device.Supports(op.info.name, defaults,
                           std::vector(op.info.inputs.size(), TensorSpec{.dtype = dtype}));
  });
  return dtypes;
}

std::vector<KernelVerdict> SelfTest(Device& device, Device& cpu, bool thorough) {
  Runner on_device(device);
  Runner on_cpu(cpu);
  std::vector<KernelVerdict> verdicts;
  for (const Op& op : Catalog()) {
    for (const DType dtype : SupportedDTypes(device, op)) {
      KernelVerdict& verdict = verdicts.emplace_back(
          KernelVerdict{.op = op.info.name, .dtype = dtype, .exact = op.proof.exact});
      for (const Probe& probe : op.proof.probes(dtype, thorough)) {
        if (!Offers(device, op, probe)) continue;
        ++verdict.cases;
        const std::string failure = FindFailure(op, probe, on_device, on_cpu);
        if (failure.empty()) continue;
        verdict.failure = absl::StrCat("case ", verdict.cases, ", ", ToString(probe.inputs[0].spec),
                                       ": ", failure);
        break;
      }
    }
  }
  return verdicts;
}

std::unique_ptr<Device> WithoutFailures(std::unique_ptr<Device> device,
                                        std::vector<KernelVerdict> verdicts) {
  std::erase_if(verdicts, [](const KernelVerdict& verdict) { return verdict.failure.empty(); });
  return std::make_unique<ScreenedDevice>(std::move(device), std::move(verdicts));
}

}  // namespace linalgd
