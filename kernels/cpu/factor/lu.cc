// lu_factor, and the operations that factor into scratch memory and go on from there.

#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/cpu/factor/lapack.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/solve/solve.h"
#include "kernels/cpu/stacks/lanes.h"
#include "kernels/ops/factor/lapack.h"

namespace linalgd::cpu {
namespace {

absl::Status CheckInput(const Problem& problem) {
  const std::optional<int64_t> row = FindNonFiniteRow(problem.input(0));
  return row ? NotFiniteAt(Reason::kSingular, "a", *row) : absl::OkStatus();
}

absl::Status CheckFactor(const Problem& problem) {
  const std::optional<int64_t> row = FindNonFiniteRow(problem.output(0));
  if (!row) return absl::OkStatus();
  return FailAt(*row, Reason::kSingular, "the elimination overflowed in row ", *row,
                " (from 0); expected a matrix whose factors fit its dtype, so scale it down");
}

absl::Status FactorWithLapack(const Problem& problem) {
  LINALGD_RETURN_IF_ERROR(CheckInput(problem));
  if (problem.cores->inputs[0].elements() == 0) return absl::OkStatus();
  LINALGD_ASSIGN_OR_RETURN(const ColumnMajor copy, ColumnMajor::CopyOf(problem.input(0)));
  Getrf(copy, problem.output(1).as<int32_t>());
  copy.CopyTo(problem.output(0));
  return CheckFactor(problem);
}

// The problems have equal cores.
void Factor(Problems problems) {
  if (!IsSmall(*problems.front().cores)) {
    for (Problem& problem : problems) problem.fault = FactorWithLapack(problem);
  } else if (!LuInLanes(problems)) {
    for (Problem& problem : problems) {
      problem.fault = CheckInput(problem);
      if (problem.fault.ok()) problem.fault = CheckFactor(problem);
    }
  }
}

// Calls `run` on small problems a group at a time, and on the others one at a time.
void ForEachAlike(Launch& launch, const Executor& executor,
                  absl::FunctionRef<void(Problems, const Executor&)> run) {
  ForEachGroup(launch, executor, IsSmall, [&](Problems problems, const Executor& group) {
    if (IsSmall(*problems.front().cores)) return run(problems, group);
    ForEachProblem(problems, group, [&](const Problem& problem, const Executor& own) {
      Problem alone = problem;
      alone.fault = absl::OkStatus();
      run({&alone, 1}, own);
      return alone.fault;
    });
  });
}

// Calls `use` on problems whose inputs have become the factor, its pivots, and the old input 1.
void WithFactors(Launch& launch, const Executor& executor,
                 absl::FunctionRef<void(Problems, const Executor&)> use) {
  ForEachAlike(launch, executor, [&](Problems problems, const Executor& own) {
    const TensorSpec& a = problems.front().cores->inputs[0];
    const Cores cores{{a}, {a, {DType::kInt32, {a.shape[0]}}}};
    const int64_t bytes = a.bytes();
    const auto factors = AllocateTensor({DType::kUint8, {std::ssize(problems), bytes}});
    if (!factors.ok()) {
      for (Problem& problem : problems) problem.fault = factors.status();
      return;
    }
    std::vector<int32_t> pivots(problems.size() * a.shape[0]);
    std::vector<Problem> factoring(problems.begin(), problems.end());
    for (size_t i = 0; i < problems.size(); ++i) {
      factoring[i].cores = &cores;
      factoring[i].outputs = {factors->bytes.data() + i * bytes,
                              reinterpret_cast<std::byte*>(pivots.data() + i * a.shape[0])};
    }
    Factor(factoring);
    for (size_t i = 0; i < problems.size(); ++i) {
      problems[i].fault = factoring[i].fault;
      problems[i].inputs = {factoring[i].outputs[0], factoring[i].outputs[1],
                            problems[i].inputs[1]};
    }
    use(problems, own);
  });
}

void LuFactor(Launch& launch, const Executor& executor) {
  ForEachAlike(launch, executor, [](Problems problems, const Executor&) { Factor(problems); });
}

template <bool kInverts>
void Solve(Launch& launch, const Executor& executor) {
  WithFactors(launch, executor, [&](Problems problems, const Executor& own) {
    for (Problem& problem : kInverts ? problems : Problems()) {
      SetToIdentity(problem.output(0));
      problem.inputs[2] = problem.outputs[0];
    }
    SolveWithLu(/*trans=*/false, Get<bool>(*launch.attributes, "check_singular"), problems, own);
  });
}

// The product of the pivots is kept as a fraction and an exponent, so it cannot overflow.
template <typename T>
void WriteDeterminant(const Problem& problem) {
  const int64_t n = problem.cores->inputs[0].shape[0];
  const auto* const pivots = reinterpret_cast<const int32_t*>(problem.inputs[1]);
  double fraction = 1;
  int64_t exponent = 0;
  for (int64_t i = 0; i < n; ++i) {
    int own = 0;
    fraction *= std::frexp(problem.input(0).as<T>()[i * (n + 1)], &own) * (pivots[i] == i ? 1 : -1);
    exponent += own;
    if (std::abs(fraction) < std::numbers::sqrt2 / 2) {
      const int doublings = std::abs(fraction) < std::numbers::sqrt2 / 4 ? 2 : 1;
      fraction *= 2 * doublings;
      exponent -= doublings;
    }
  }
  *problem.output(0).as<T>() = fraction == 0 ? 0 : std::copysign(1, fraction);
  *problem.output(1).as<T>() = static_cast<T>(std::log(std::abs(fraction)) +
                                              static_cast<double>(exponent) * std::numbers::ln2);
}

void Slogdet(Launch& launch, const Executor& executor) {
  WithFactors(launch, executor, [](Problems problems, const Executor&) {
    for (const Problem& problem : problems) {
      const bool single = problem.cores->inputs[0].dtype == DType::kFloat32;
      if (problem.fault.ok())
        (single ? WriteDeterminant<float> : WriteDeterminant<double>)(problem);
    }
  });
}

}  // namespace

std::vector<Kernel> LuKernels() {
  return {{"lu_factor", LuFactor},
          {"solve", Solve</*kInverts=*/false>},
          {"inv", Solve</*kInverts=*/true>},
          {"slogdet", Slogdet}};
}

}  // namespace linalgd::cpu
