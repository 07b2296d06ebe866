// The CPU's table of kernels. Each file of kernels gives its own rows. A kernel serves every dtype
// that its operation allows, finishes the whole launch before it returns, and reports only through
// the items' faults.
#pragma once

#include <string_view>
#include <vector>

#include "kernels/cpu/runtime/executor.h"
#include "kernels/device.h"

namespace linalgd::cpu {

struct Kernel {
  std::string_view op;
  void (*run)(Launch&, const Executor&);
  bool obeys_timeout = false;  // The device copies it from the operation.
};

// Makes a kernel of a function that computes one job, and returns its fault.
template <absl::Status (*kCompute)(const Launch&, const LaunchItem&, const Executor&)>
void EachItem(Launch& launch, const Executor& executor) {
  for (LaunchItem& item : launch.items) {
    LaunchItem* const only = &item;
    const Executor own = executor.For({&only, 1});
    if (!own.ShouldStop()) item.fault = kCompute(launch, item, own);
  }
}

std::vector<Kernel> SolveKernels();
std::vector<Kernel> ArgExtremeKernels();
std::vector<Kernel> TopKernels();
std::vector<Kernel> NearestKernels();
std::vector<Kernel> CdistKernels();
std::vector<Kernel> SumKernels();
std::vector<Kernel> CastKernels();
std::vector<Kernel> CholeskyKernels();
std::vector<Kernel> CholeskyChangeKernels();
std::vector<Kernel> LuKernels();
std::vector<Kernel> OrthogonalKernels();
std::vector<Kernel> MatmulKernels();
std::vector<Kernel> ElementwiseKernels();
std::vector<Kernel> MovementKernels();
std::vector<Kernel> GatheringKernels();
std::vector<Kernel> BitKernels();

}  // namespace linalgd::cpu
