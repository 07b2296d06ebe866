#include "server/engine/check/self_test.h"

#include <algorithm>

#include "core/dirty_stack.h"
#include "kernels/ops/catalog.h"

namespace linalgd {
namespace {

// Elements that the quick test reads to judge one result.
constexpr int64_t kQuickSampleWork = 1 << 15;
// The larger quick cases are there for the CPU's panels, tables and threads. On an accelerator,
// which is tested for each card, they wait for the thorough test.
constexpr int64_t kMaxQuickAcceleratorBytes = 160 << 10;

}  // namespace

std::vector<DType> SupportedDTypes(const Device& device, const Op& op) {
  Attributes defaults;
  for (const AttributeInfo& attribute : op.info.attributes)
    defaults[attribute.name] = attribute.default_value;
  std::vector<DType> dtypes;
  std::ranges::copy_if(op.dtypes, std::back_inserter(dtypes), [&](DType dtype) {
    return device.Supports(op.info.name, defaults,
                           std::vector(op.info.min_inputs.value_or(op.info.inputs.size()),
                                       TensorSpec{.dtype = dtype}));
  });
  return dtypes;
}

// The last job's result.
absl::StatusOr<Result> SelfTest::RunBatch(const std::vector<BatchJob>& jobs) {
  if (stream_ == nullptr) {
    LINALGD_ASSIGN_OR_RETURN(stream_, device_.NewStream());
  }
  Batch batch(device_, cache_, store_, &copy_maker_);
  DirtyStack();
  if (absl::Status status = batch.Run(jobs, {&target_, 1}, *stream_).status(); !status.ok()) {
    stream_.reset();
    return status;
  }
  if (const std::optional<Verdict> verdict = batch.audit(0).Overall();
      verdict.value_or(Verdict::kPass) != Verdict::kPass) {
    return Fail(Reason::kInternal, "a wrong answer");
  }
  return batch.Collect(jobs.size() - 1);
}

// The shared input is resident, and a first run asks for its copies.
absl::StatusOr<Result> SelfTest::RunOnCopies(const Op& op, const TestCase& test) {
  const std::string id = "shared";
  const Resident shared{id, test.inputs[*op.shared_input]};
  LINALGD_RETURN_IF_ERROR(store_.Keep(kDefaultTenant, {&shared, 1}));
  Job job = JobOf(op, test);
  job.inputs[*op.shared_input].source = ResidentId{id};
  const Plan plan = MakePlan(std::move(job), store_).value();
  absl::StatusOr<Result> result = RunBatch({{&plan}});
  if (result.ok() && store_.stats().copy_bytes > 0) result = RunBatch({{&plan}});
  LINALGD_RETURN_IF_ERROR(store_.Delete(kDefaultTenant, id));
  return result;
}

// Empty if the case passes.
std::string SelfTest::FindFailure(const Plan& plan, const TestCase& test, bool batched) {
  const AuditSample sample{.work = thorough_ ? Sampler::kEverything : kQuickSampleWork};
  const absl::StatusOr<Result> alone = RunBatch({{&plan, sample}});
  if (!alone.ok()) {
    const Error error = ToError(alone.status());
    return test.fault_index && error.index == test.fault_index ? "" : error.message;
  }
  if (test.fault_index) return "no error where one is due";
  if (!batched) return "";
  const auto agrees = [&](const absl::StatusOr<Result>& other) {
    return other.ok() && std::ranges::equal(alone->tensors, other->tensors, SameAnswer);
  };
  if (!agrees(RunBatch({{&plan}, {&plan}}))) return "another answer in a batch than alone";
  const Op& op = *plan.steps.front().op;
  const bool has_copies = op.shared_input && device_.traits().uses_host_memory;
  return !has_copies || agrees(RunOnCopies(op, test)) ? "" : "another answer from a copy";
}

KernelResult SelfTest::Run(const Op& op, DType dtype) {
  KernelResult result{.op = &op, .dtype = dtype};
  const bool small_only = !thorough_ && !device_.traits().uses_host_memory;
  for (const TestCase& test : op.reference.cases(dtype, thorough_)) {
    const Plan plan = MakePlan(JobOf(op, test), store_).value();
    const PlannedStep& step = plan.steps.front();
    if (small_only && plan.footprint > kMaxQuickAcceleratorBytes) continue;
    if (!device_.Supports(op.info.name, step.attributes, step.input_specs)) {
      ++result.declined;
      continue;
    }
    // Only where jobs share an input does a batch take other paths than a single job.
    const bool batched = ++result.cases == 1 || thorough_ || op.shared_input.has_value();
    if (const std::string failure = FindFailure(plan, test, batched); !failure.empty()) {
      result.failure =
          absl::StrCat("case ", result.cases, ", ", ToString(plan.values[0].spec), ": ", failure);
      break;
    }
  }
  return result;
}

std::vector<KernelResult> SelfTest::RunAll() {
  std::vector<KernelResult> results;
  for (const Op& op : Catalog()) {
    for (const DType dtype : SupportedDTypes(device_, op)) results.push_back(Run(op, dtype));
  }
  return results;
}

}  // namespace linalgd
