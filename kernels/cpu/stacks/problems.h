// Cuts a launch of an operation on matrices into problems: one for each matrix of each job's stack.
// A job's fault is that of its first bad matrix.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "kernels/cpu/runtime/executor.h"

namespace linalgd::cpu {

// The specs of one matrix of each operand.
struct Cores {
  bool operator==(const Cores&) const = default;

  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
};

// It owns nothing, and is valid for the call that receives it.
struct Problem {
  static constexpr size_t kMaxOperands = 3;

  View input(size_t i) const { return {inputs[i], &cores->inputs[i]}; }
  View output(size_t i) const { return {outputs[i], &cores->outputs[i]}; }

  LaunchItem* item = nullptr;
  const Cores* cores = nullptr;
  std::array<std::byte*, kMaxOperands> inputs{};
  std::array<std::byte*, kMaxOperands> outputs{};
  absl::Status fault;
};

using Problems = std::span<Problem>;

// Whether the first input's matrix, packed or full, has no side above kMaxSmallOrder.
inline constexpr int64_t kMaxSmallOrder = 32;
bool IsSmall(const Cores& cores);

// Calls `run` on groups of problems, none of them empty, until it has had them all. Where
// `is_small` holds, the problems of a group have equal cores, and several groups run at once. The
// others come a group at a time, in any mixture.
void ForEachGroup(Launch& launch, const Executor& executor,
                  absl::FunctionRef<bool(const Cores&)> is_small,
                  absl::FunctionRef<void(Problems, const Executor&)> run);

// Sets each problem's fault to what `run` returns. Problems that need little memory run at once.
void ForEachProblem(Problems problems, const Executor& executor,
                    absl::FunctionRef<absl::Status(const Problem&, const Executor&)> run);

// Makes a kernel of a function that computes one problem.
template <absl::Status (*kCompute)(const Attributes&, const Problem&, const Executor&)>
void EachProblem(Launch& launch, const Executor& executor) {
  ForEachGroup(
      launch, executor, [](const Cores&) { return false; },
      [&](Problems problems, const Executor& group) {
        ForEachProblem(problems, group, [&](const Problem& problem, const Executor& own) {
          return kCompute(*launch.attributes, problem, own);
        });
      });
}

}  // namespace linalgd::cpu
