#include "kernels/cpu/stacks/problems.h"

#include <algorithm>
#include <cmath>
#include <mutex>

#include "kernels/ops/catalog.h"
#include "kernels/ops/stack.h"

namespace linalgd::cpu {
namespace {

// A group of small problems shares its tables, and fills whole vectors of any width.
constexpr int64_t kMinGroup = 64;
constexpr int64_t kMaxGroup = 256;
constexpr int64_t kGroupBytes = 128 << 10;
// A plan reserves scratch memory for one problem of a job, so larger ones take turns.
constexpr int64_t kMaxConcurrentBytes = 2 << 20;

int64_t BytesOf(const Cores& cores) {
  int64_t bytes = 1;
  for (const TensorSpec& spec : cores.inputs) bytes += spec.bytes();
  for (const TensorSpec& spec : cores.outputs) bytes += spec.bytes();
  return bytes;
}

// One job's problems.
class StackedItem {
 public:
  StackedItem(const Op& op, LaunchItem& item)
      : item_(&item), stack_(*Stack::Of(op, SpecsOf(item.inputs))) {
    cores_.inputs.assign(stack_.cores().begin(), stack_.cores().end());
    for (const View& output : item.outputs)
      cores_.outputs.push_back(stack_.CoreOfOutput(*output.spec));
    // A stack of empty results may be too long to walk.
    const auto is_empty = [](const View& output) { return output.spec->elements() == 0; };
    if (stack_.shape().empty() || !std::ranges::all_of(item.outputs, is_empty))
      size_ = stack_.size();
  }

  LaunchItem* item() const { return item_; }
  const Cores& cores() const { return cores_; }
  int64_t size() const { return size_; }

  void Describe(int64_t first, Problems problems) const {
    for (Problem& problem : problems) {
      problem.item = item_;
      problem.cores = &cores_;
    }
    for (size_t i = 0; i < cores_.inputs.size(); ++i) {
      const int64_t bytes = cores_.inputs[i].bytes();
      for (int64_t matrix = first; Problem & problem : problems)
        problem.inputs[i] = item_->inputs[i].data + stack_.Position(i, matrix++) * bytes;
    }
    for (size_t i = 0; i < cores_.outputs.size(); ++i) {
      const int64_t bytes = cores_.outputs[i].bytes();
      for (int64_t matrix = first; Problem & problem : problems)
        problem.outputs[i] = item_->outputs[i].data + matrix++ * bytes;
    }
  }

  void Fail(int64_t matrix, const absl::Status& fault) {
    if (matrix > first_bad_) return;
    first_bad_ = matrix;
    item_->fault = stack_.shape().empty() ? fault : AtMatrix(fault, matrix);
  }

 private:
  LaunchItem* item_;
  Stack stack_;
  Cores cores_;
  int64_t size_ = 0;
  int64_t first_bad_ = INT64_MAX;
};

// With check_singular=false, a bad matrix gives NaN in place of an error.
bool AbsorbsFault(const Attributes& attributes, const Problem& problem) {
  if (Find<bool>(attributes, "check_singular").value_or(true)) return false;
  const Reason reason = ToError(problem.fault).reason;
  if (reason != Reason::kSingular && reason != Reason::kNotPositiveDefinite) return false;
  const View result = problem.output(0);
  WithRealType(result.spec->dtype,
               [&]<typename T>(T) { std::fill_n(result.as<T>(), result.spec->elements(), NAN); });
  return true;
}

// The problems of some jobs, end to end.
class Sequence {
 public:
  void Add(StackedItem& item) {
    stacked_.push_back(&item);
    items_.push_back(item.item());
    starts_.push_back(size() + item.size());
  }

  int64_t size() const { return starts_.back(); }
  const Cores& cores() const { return stacked_.front()->cores(); }
  std::span<LaunchItem* const> items() const { return items_; }

  void RunGroup(int64_t first, int64_t most, const Attributes& attributes, const Executor& executor,
                std::mutex& faults_mutex,
                absl::FunctionRef<void(Problems, const Executor&)> run) const {
    const int64_t end = std::min(first + most, size());
    const size_t front = OwnerOf(first);
    const size_t back = OwnerOf(end - 1);
    const Executor own = executor.For(items().subspan(front, back + 1 - front));
    if (own.ShouldStop()) return;
    std::vector<Problem> problems(end - first);
    for (size_t i = front; i <= back; ++i) {
      const int64_t begin = std::max(first, starts_[i]);
      stacked_[i]->Describe(
          begin - starts_[i],
          Problems(problems).subspan(begin - first, std::min(end, starts_[i + 1]) - begin));
    }
    run(problems, own);
    for (int64_t at = first; at < end; ++at) {
      const Problem& problem = problems[at - first];
      if (problem.fault.ok() || AbsorbsFault(attributes, problem)) continue;
      const size_t owner = OwnerOf(at);
      const std::lock_guard lock(faults_mutex);
      stacked_[owner]->Fail(at - starts_[owner], problem.fault);
    }
  }

 private:
  size_t OwnerOf(int64_t problem) const {
    return std::ranges::upper_bound(starts_, problem) - starts_.begin() - 1;
  }

  std::vector<StackedItem*> stacked_;
  std::vector<LaunchItem*> items_;
  std::vector<int64_t> starts_ = {0};  // Of each job's problems, and then their end.
};

}  // namespace

bool IsSmall(const Cores& cores) {
  const Shape& shape = cores.inputs[0].shape;
  if (shape.size() == 1) return shape[0] <= kMaxSmallOrder * (kMaxSmallOrder + 1) / 2;
  return std::max(shape[0], shape[1]) <= kMaxSmallOrder;
}

void ForEachGroup(Launch& launch, const Executor& executor,
                  absl::FunctionRef<bool(const Cores&)> is_small,
                  absl::FunctionRef<void(Problems, const Executor&)> run) {
  const Op& op = *FindOp(launch.op);
  std::vector<StackedItem> items;
  items.reserve(launch.items.size());
  std::vector<Sequence> small;
  Sequence large;
  for (LaunchItem& each : launch.items) {
    StackedItem& item = items.emplace_back(op, each);
    if (item.size() == 0) continue;
    if (!is_small(item.cores())) {
      large.Add(item);
      continue;
    }
    const auto alike = std::ranges::find(small, item.cores(), &Sequence::cores);
    (alike == small.end() ? small.emplace_back() : *alike).Add(item);
  }

  std::mutex faults_mutex;
  for (const Sequence& sequence : small) {
    const int64_t size = std::clamp(kGroupBytes / BytesOf(sequence.cores()) / kMinGroup * kMinGroup,
                                    kMinGroup, kMaxGroup);
    executor.For(sequence.items()).ParallelFor(DivideUp(sequence.size(), size), [&](int64_t group) {
      sequence.RunGroup(group * size, size, *launch.attributes, executor, faults_mutex, run);
    });
  }
  for (int64_t first = 0; first < large.size(); first += kMaxGroup)
    large.RunGroup(first, kMaxGroup, *launch.attributes, executor, faults_mutex, run);
}

void ForEachProblem(Problems problems, const Executor& executor,
                    absl::FunctionRef<absl::Status(const Problem&, const Executor&)> run) {
  const auto run_one = [&](Problem& problem) {
    const Executor own = executor.For({&problem.item, 1});
    problem.fault = own.ShouldStop() ? absl::CancelledError() : run(problem, own);
  };
  std::vector<Problem*> concurrent;
  for (Problem& problem : problems) {
    if (BytesOf(*problem.cores) > kMaxConcurrentBytes) {
      run_one(problem);
    } else {
      concurrent.push_back(&problem);
      problem.fault = absl::CancelledError();  // In case its task is skipped.
    }
  }
  executor.ParallelFor(std::ssize(concurrent), [&](int64_t i) { run_one(*concurrent[i]); });
}

}  // namespace linalgd::cpu
