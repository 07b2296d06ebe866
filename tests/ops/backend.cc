#include "tests/ops/backend.h"

#include <algorithm>
#include <deque>
#include <iostream>
#include <map>

#include "core/dirty_stack.h"
#include "core/float_format.h"
#include "kernels/ascend/ascend_device.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/ops/catalog.h"
#include "tests/ascend/standin/standin.h"

namespace linalgd::test {
namespace {

constexpr int kGuardByte = 0xFF;  // Makes a NaN in every float type.
#ifdef __SANITIZE_ADDRESS__
constexpr int64_t kTrailingGuard = 0;  // So that the sanitizer sees reads past the end too.
#else
constexpr int64_t kTrailingGuard = 256;
#endif

// A tensor in device memory, between guards.
class Guarded {
 public:
  Guarded(const TensorSpec& spec, const Bytes& contents, Device& device, Stream& stream)
      : spec_(spec),
        lead_(256 + ElementBytes(spec.dtype)),
        image_(lead_ + spec.bytes() + kTrailingGuard, std::byte{kGuardByte}),
        buffer_(ValueOrThrow(device.Allocate(std::ssize(image_)))) {
    std::copy_n(contents.data(), contents.size(), image_.begin() + lead_);
    stream.Upload(buffer_.data(), image_.data(), buffer_.size());
  }

  View view() const { return {buffer_.data() + lead_, &spec_}; }
  void Clear(Stream& stream) {
    std::ranges::fill(image_, std::byte{kGuardByte});
    stream.Upload(buffer_.data(), image_.data(), buffer_.size());
  }
  void Fetch(Stream& stream) { stream.Download(image_.data(), buffer_.data(), buffer_.size()); }

  Tensor Contents() const {
    const auto intact = [](std::byte byte) { return byte == std::byte{kGuardByte}; };
    EXPECT_TRUE(std::all_of(image_.begin(), image_.begin() + lead_, intact))
        << "wrote before an output";
    EXPECT_TRUE(std::all_of(image_.end() - kTrailingGuard, image_.end(), intact))
        << "wrote after an output";
    Tensor tensor = Blank(spec_.dtype, spec_.shape);
    std::copy_n(image_.begin() + lead_, spec_.bytes(), tensor.bytes.data());
    return tensor;
  }

 private:
  TensorSpec spec_;
  int64_t lead_;
  std::vector<std::byte> image_;
  Buffer buffer_;
};

// It makes the CPU's copies as soon as they are asked for.
class EagerWorkspace final : public Workspace {
 public:
  explicit EagerWorkspace(Device& device) : device_(device) {}

  // Any view of the same bytes gets the same id.
  void MakeResident(View& view) {
    const auto address = reinterpret_cast<uintptr_t>(view.data);
    view.resident_id = &residents_.try_emplace(absl::StrCat(address), view.data).first->first;
  }
  bool has_copies() const { return !copies_.empty(); }

  absl::StatusOr<Buffer> Allocate(int64_t size) override { return device_.Allocate(size); }
  std::optional<Buffer> FindCopy(const CopyKey& key) override {
    return copies_.contains(key) ? std::optional(copies_.at(key)) : std::nullopt;
  }
  void KeepCopy(const CopyKey& key, const Buffer& /*buffer*/) override {
    ADD_FAILURE() << key.layout;
  }
  bool KeepsCopiesOf(const View& input) const override { return input.resident_id != nullptr; }
  void RequestCopy(const CopyKey& key, CopyRequest request) override {
    const Buffer& copy = copies_[key] = ValueOrThrow(device_.Allocate(request.size));
    std::fill_n(copy.data(), copy.size(), std::byte{kGuardByte});
    request.fill(residents_.at(key.id), copy.data());
  }

 private:
  Device& device_;
  std::map<std::string, const std::byte*> residents_;
  std::map<CopyKey, Buffer> copies_;
};

std::vector<absl::StatusOr<Tensors>> ResultsOf(Launch launch, std::deque<Guarded>& outputs,
                                               Stream& stream) {
  DirtyStack();
  stream.Enqueue(launch);
  for (Guarded& output : outputs) output.Fetch(stream);
  ThrowIfFailed(stream.Synchronize().status());

  std::vector<absl::StatusOr<Tensors>> results;
  auto next = outputs.begin();
  for (const LaunchItem& item : launch.items) {
    Tensors tensors(item.outputs.size());
    for (Tensor& tensor : tensors) tensor = (next++)->Contents();
    results.push_back(item.fault.ok() ? absl::StatusOr<Tensors>(tensors) : item.fault);
  }
  return results;
}

// Says at the end what did not run, so that nobody takes it for passed.
class Coverage final : public testing::Environment {
 public:
  struct Counts {
    int64_t ran = 0;
    int64_t declined = 0;
  };

  void TearDown() override {
    for (const auto& [backend, counts] : by_backend) {
      std::cout << backend << ": " << counts.ran << " cases ran, and " << counts.declined
                << " were declined and not run\n";
    }
    for (const std::string& target : cpu::AbsentSimdTargets())
      std::cout << target << ": not run, since this processor lacks it\n";
  }

  std::map<std::string, Counts> by_backend;
};

Coverage& coverage = *static_cast<Coverage*>(testing::AddGlobalTestEnvironment(new Coverage));

}  // namespace

std::vector<Backend> CpuBackends() {
  std::vector<Backend> backends;
  for (const std::string& target : cpu::SimdTargets()) {
    backends.push_back({target, [target](int threads) {
                          return cpu::NewCpuDevice(threads, /*spare_bytes=*/0, target);
                        }});
  }
  backends.front().best_cpu = true;
  return backends;
}

std::vector<Backend> Backends() {
  std::vector<Backend> backends = CpuBackends();
  for (const auto& [name, chip] :
       {std::pair{"AscendA2A3", "Ascend910B4"}, {"AscendA5", "Ascend950PR_9599"}}) {
    const auto open = [chip = chip](int /*threads*/) {
      setenv("ACL_STANDIN_CHIP", chip, 1);
      return std::move(ValueOrThrow(ascend::OpenAscendDevices({1}, std::chrono::minutes(10)))[0]);
    };
    using enum DType;
    backends.push_back({name, open, {kInt8, kUint8, kInt64, kUint64, kFloat64}, /*modelled=*/true});
  }
  return backends;
}

void OpTest::TearDown() {
  stream_.reset();
  device_.reset();
  EXPECT_EQ(standin::TakeViolations(), std::vector<std::string>{});
  Coverage::Counts& counts = coverage.by_backend[GetParam().name];
  counts.ran += ran_;
  counts.declined += declined_;
  if (ran_ == 0) GTEST_SKIP() << "no case ran on " << GetParam().name;
}

void OpTest::UseThreads(int threads) {
  stream_.reset();
  device_.reset();
  device_ = GetParam().open(threads);
  stream_ = ValueOrThrow(device_->NewStream());
}

std::vector<DType> OpTest::Served(std::vector<DType> dtypes) {
  std::erase_if(dtypes,
                [](DType dtype) { return std::ranges::count(GetParam().lacks, dtype) > 0; });
  return dtypes;
}

std::vector<absl::StatusOr<Tensors>> OpTest::RunBatch(const std::string& op,
                                                      const Attributes& attributes,
                                                      const std::vector<Tensors>& jobs) {
  const Op& definition = *FindOp(op);
  const Attributes complete = ValueOrThrow(CompleteAttributes(definition, attributes));
  EagerWorkspace workspace(*device_);
  Launch launch{.op = op, .attributes = &complete, .workspace = &workspace};
  std::map<std::pair<const std::byte*, Shape>, Guarded> inputs;
  std::deque<Guarded> outputs;
  for (const Tensors& job : jobs) {
    LaunchItem& item = launch.items.emplace_back();
    std::vector<TensorSpec> specs;
    for (const Tensor& input : job) {
      specs.push_back(input.spec);
      item.inputs.push_back(inputs
                                .try_emplace({input.bytes.data(), input.spec.shape}, input.spec,
                                             input.bytes, *device_, *stream_)
                                .first->second.view());
    }
    if (definition.shared_input && device_->traits().uses_host_memory)
      workspace.MakeResident(item.inputs[*definition.shared_input]);
    if (!device_->Supports(op, complete, specs))
      throw Error(Reason::kInternal, "the device declined " + ToString(specs[0]));
    for (const TensorSpec& spec : ValueOrThrow(InferOutputs(definition, complete, specs))) {
      item.outputs.push_back(outputs.emplace_back(spec, Bytes(), *device_, *stream_).view());
    }
  }
  ran_ += std::ssize(jobs);
  std::vector<absl::StatusOr<Tensors>> results = ResultsOf(launch, outputs, *stream_);
  if (!workspace.has_copies()) return results;
  for (Guarded& output : outputs) output.Clear(*stream_);
  const auto on_copies = ResultsOf(launch, outputs, *stream_);
  for (size_t i = 0; i < results.size(); ++i) {
    EXPECT_EQ(on_copies[i].status(), results[i].status());
    EXPECT_TRUE(!results[i].ok() || std::ranges::equal(*on_copies[i], *results[i], SameAnswer))
        << op << " of " << ToString(jobs[i][1].spec) << " has another answer from a copy";
  }
  return results;
}

Tensors OpTest::Run(const std::string& op, const Attributes& attributes, const Tensors& inputs) {
  return ValueOrThrow(std::move(RunBatch(op, attributes, {inputs}).front()));
}

bool OpTest::Serves(const std::string& op, const Attributes& attributes, const Tensors& inputs) {
  std::vector<TensorSpec> specs(inputs.size());
  std::ranges::transform(inputs, specs.begin(), &Tensor::spec);
  const bool served =
      device_->Supports(op, ValueOrThrow(CompleteAttributes(*FindOp(op), attributes)), specs);
  declined_ += served ? 0 : 1;
  return served;
}

absl::StatusOr<Tensors> OpTest::RunOrFallBack(const std::string& op, const Attributes& attributes,
                                              const Tensors& inputs) {
  if (Serves(op, attributes, inputs)) return RunBatch(op, attributes, {inputs}).front();
  std::unique_ptr<Device> device = cpu::NewCpuDevice(1);
  std::unique_ptr<Stream> stream = ValueOrThrow(device->NewStream());
  device_.swap(device);
  stream_.swap(stream);
  absl::StatusOr<Tensors> outputs = RunBatch(op, attributes, {inputs}).front();
  --ran_;
  device_.swap(device);
  stream_.swap(stream);
  return outputs;
}

std::vector<Numbers> OpTest::Example(const std::string& op, const Attributes& attributes,
                                     const Tensors& inputs) {
  const Tensors outputs = ValueOrThrow(RunOrFallBack(op, attributes, inputs));
  std::vector<Numbers> numbers(outputs.size());
  std::ranges::transform(outputs, numbers.begin(), NumbersOf);
  return numbers;
}

void OpTest::Check(const std::string& op, const Attributes& attributes, std::vector<Tensors> jobs) {
  std::erase_if(jobs, [&](const Tensors& job) { return !Serves(op, attributes, job); });
  if (jobs.empty()) return;
  const std::vector<absl::StatusOr<Tensors>> results = RunBatch(op, attributes, jobs);
  for (size_t i = 0; i < jobs.size(); ++i) {
    std::string step = op;
    for (const Tensor& input : jobs[i]) step += " " + ToString(input.spec);
    for (const auto& [name, value] : attributes) step += " " + name + "=" + ToString(value);
    EXPECT_TRUE(results[i].ok() && Judged(op, attributes, jobs[i], *results[i]) == Verdict::kPass)
        << step << ": " << results[i].status();
  }
}

Verdict OpTest::Judged(const std::string& op, const Attributes& attributes, const Tensors& inputs,
                       const Tensors& outputs, Sampler sampler) {
  const Op& definition = *FindOp(op);
  return definition.reference.judge({*CompleteAttributes(definition, attributes), inputs, outputs},
                                    sampler);
}

Shape OpTest::RandomShape(int min_rank, int max_rank) {
  Shape shape(min_rank + Below(max_rank - min_rank + 1));
  for (int64_t& size : shape) size = Below(20) == 0 ? 0 : 1 + Below(4);
  if (!shape.empty() && Below(2) == 0) shape[Below(std::ssize(shape))] = Below(140);
  return shape;
}

Numbers NumbersOf(const Tensor& tensor) {
  Numbers numbers(tensor.spec.elements() * ValuesPerElement(tensor.spec.dtype));
  for (int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = At(tensor, i);
  return numbers;
}

std::vector<uint64_t> CodesOf(const Tensor& tensor) {
  std::vector<uint64_t> codes(tensor.spec.elements());
  for (int64_t i = 0; i < std::ssize(codes); ++i) codes[i] = BitsAt(tensor, i);
  return codes;
}

Tensor Codes(DType dtype, const std::vector<uint64_t>& codes) {
  return FromBits(dtype, {std::ssize(codes)}, [&](int64_t i) { return codes[i]; });
}

std::optional<Reason> Refusal(const std::string& op, const Attributes& attributes,
                              const std::vector<TensorSpec>& inputs) {
  const Op& definition = *FindOp(op);
  const absl::StatusOr<Attributes> complete = CompleteAttributes(definition, attributes);
  const absl::Status status =
      complete.ok() ? InferOutputs(definition, *complete, inputs).status() : complete.status();
  return status.ok() ? std::nullopt : std::optional(ToError(status).reason);
}

}  // namespace linalgd::test
