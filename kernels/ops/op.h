// What an operation is, apart from any device. Definitions are immutable and live for ever.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/server_info.h"
#include "core/status.h"
#include "kernels/ops/reference.h"
#include "kernels/ops/strided_loop.h"

namespace linalgd {

using InputSpecs = std::span<const TensorSpec>;
using OutputSpecs = absl::StatusOr<std::vector<TensorSpec>>;

// What a step needs beyond reading its inputs and writing its outputs.
struct Cost {
  double multiply_adds = 0;
  int64_t scratch_bytes = 0;  // Host memory.
  double unstoppable = 0;     // The multiply-adds of one library call that nothing can interrupt.
};

struct Op {
  // Whether a long run of it, or of its audit, stops when its job's timeout passes.
  bool obeys_timeout() const { return cost != nullptr; }

  OperationInfo info;         // Without `support`, which is the devices' to give.
  std::vector<DType> dtypes;  // Those allowed for the first input, or with none for the output.
  // Attributes whose default depends on the rest of the step. They stay absent if they are left
  // out.
  std::vector<std::string> may_omit;

  // For an operation on matrices, how many of each input's last axes make up one: see stack.h. The
  // shape rule and the cost then get one matrix of each stack.
  std::vector<int> core_ranks;
  bool may_pack = false;  // An output of rank 1 is a packed triangle, which no stack may hold.

  // Checks the inputs against each other and returns the outputs' specs. It gets complete
  // attributes, the right number of inputs, and a first input of an allowed dtype.
  OutputSpecs (*shape_rule)(const Attributes&, InputSpecs) = nullptr;

  // For an operation that works element by element. It gets the first output's shape, which is
  // not empty.
  std::vector<StridedLoop> (*loops)(const Attributes&, InputSpecs, const Shape&) = nullptr;

  // Jobs share a launch only if they agree in attributes, dtypes and this size.
  int64_t (*batch_extent)(const Attributes&, InputSpecs) = [](const Attributes&, InputSpecs) {
    return int64_t{0};
  };
  // Attributes in which those jobs may differ, since kernels take them from the outputs' shapes.
  std::vector<std::string> unbatched;
  // An input that a batch reads once for all its jobs. Where it is resident, only jobs that name
  // the same tensor share a launch.
  std::optional<size_t> shared_input;

  // For an operation whose work grows faster than its tensors, so that a small job may be a long
  // one. It gets inputs that have passed the shape rule.
  Cost (*cost)(const Attributes&, InputSpecs) = nullptr;

  // For one that has no cost, since its small jobs are always short, yet does much arithmetic:
  // about how many multiply-adds make each element of its output.
  int64_t (*terms)(const Attributes&, InputSpecs) = nullptr;

  // Whether the output's bytes begin with the first input's, and keeping it makes an append.
  bool (*appends)(const Attributes&, InputSpecs) = nullptr;

  Reference reference;
};

// `given` with the defaults added, or BAD_ATTRIBUTE.
absl::StatusOr<Attributes> CompleteAttributes(const Op& op, Attributes given);

// Every check of one step's inputs. `attributes` are complete.
OutputSpecs InferOutputs(const Op& op, const Attributes& attributes, InputSpecs inputs);

// That of a whole step, whose inputs have passed InferOutputs. Zero if the operation has none.
Cost CostOf(const Op& op, const Attributes& attributes, InputSpecs inputs);

// The operation's strided loops, merged, without those that visit nothing.
std::vector<StridedLoop> NonEmptyLoops(const Op& op, const Attributes& attributes,
                                       InputSpecs inputs, const Shape& result);

// Reads one of a complete set of attributes.
template <typename T>
const T& Get(const Attributes& attributes, std::string_view name) {
  return std::get<T>(attributes.find(name)->second);
}

// Reads one that may be absent.
template <typename T>
std::optional<T> Find(const Attributes& attributes, std::string_view name) {
  return attributes.contains(name) ? std::optional(Get<T>(attributes, name)) : std::nullopt;
}

// One step of a test case, as a job that returns all its outputs. Its inputs are named by number.
Job JobOf(const Op& op, const TestCase& test);

// --- For definitions.

OutputSpecs OneOutput(DType dtype, Shape shape);

// For one input, or for an a and a b of one dtype that broadcast together.
OutputSpecs BroadcastOutput(DType dtype, InputSpecs inputs);

// The loops of an operation whose inputs all broadcast to its output.
std::vector<StridedLoop> RepeatInputs(const Attributes& attributes, InputSpecs inputs,
                                      const Shape& result);

// BAD_DTYPE unless the operand has the dtype of `model`.
absl::Status RequireSameDType(const char* name, const TensorSpec& operand, const char* model_name,
                              const TensorSpec& model);

// The attribute "axis", which counts from either end, as counted from 0.
absl::StatusOr<int> AxisOf(const Attributes& attributes, const TensorSpec& x);

// A tensor seen as [outer, length, inner], where `length` is the axis that is reduced.
struct AxisSplit {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;
};

// `x` has passed AxisOf.
AxisSplit SplitAtAxis(const Attributes& attributes, const TensorSpec& x);

// x without the axis, or with keepdims with a size of 1 there.
absl::StatusOr<Shape> ReducedShape(const Attributes& attributes, const TensorSpec& x);

std::vector<DType> DTypesOfKinds(std::initializer_list<DTypeKind> kinds);
std::vector<DType> ArithmeticDTypes();  // The integers and the floats of 16 bits or more.
std::vector<DType> EveryDType();

}  // namespace linalgd
