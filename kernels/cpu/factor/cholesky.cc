// Factors in the output itself, so a packed matrix is never unpacked.

#include "kernels/ops/factor/cholesky.h"
#include "kernels/cpu/factor/cholesky_panels.h"
#include "kernels/cpu/factor/copy_triangle.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/stacks/lanes.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::cpu {
namespace {

template <typename T>
absl::Status Factor(const Attributes& attributes, const Problem& problem,
                    const Executor& executor) {
  const View a = problem.input(0);
  const View factor = problem.output(0);
  const TriangleLayout layout = LowerLayout(attributes, *factor.spec);
  CopyTriangle(a.as<const T>(), LowerLayout(attributes, *a.spec), factor.as<T>(), layout, executor);
  return FactorInPanels(layout, factor.spec->dtype, factor.data, executor);
}

void Cholesky(Launch& launch, const Executor& executor) {
  const Attributes& attributes = *launch.attributes;
  ForEachGroup(launch, executor, IsSmall, [&](Problems problems, const Executor& group) {
    const Cores& cores = *problems.front().cores;
    if (IsSmall(cores)) {
      return CholeskyInLanes(LowerLayout(attributes, cores.inputs[0]),
                             LowerLayout(attributes, cores.outputs[0]), problems);
    }
    const bool single = cores.inputs[0].dtype == DType::kFloat32;
    ForEachProblem(problems, group, [&](const Problem& problem, const Executor& own) {
      return (single ? Factor<float> : Factor<double>)(attributes, problem, own);
    });
  });
}

}  // namespace

std::vector<Kernel> CholeskyKernels() { return {{"cholesky", Cholesky}}; }

}  // namespace linalgd::cpu
