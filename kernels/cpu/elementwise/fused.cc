#include "kernels/cpu/elementwise/fused.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "kernels/cpu/elementwise/arithmetic.h"
#include "kernels/cpu/movement/strided_loops.h"
#include "kernels/cpu/reduce/sum.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/elementwise/binary.h"

namespace linalgd::cpu {
namespace {

constexpr int64_t kBlock = kSumLeaf;
constexpr int64_t kMaxBlockBytes = kBlock * sizeof(double);

bool IsSum(std::string_view op) { return op == "sum" || op == "mean"; }

class Chain {
 public:
  explicit Chain(std::span<Launch* const> launches) {
    for (const Launch* launch : launches) {
      const LaunchItem& item = launch->items[0];
      const View& output = item.outputs[0];
      const Arithmetic arithmetic(item.inputs[0].spec->dtype, output.spec->dtype);
      const StridedLoop loop = LoopsOf(*launch, item).front();
      std::vector<Operand> operands;
      operands.reserve(loop.from.size());
      for (const Part& part : loop.from)
        operands.push_back(OperandOf(item.inputs[part.tensor], part, loop.shape));
      steps_.push_back({arithmetic, ElementwiseLoop(launch->op, arithmetic.working()),
                        std::move(operands), output, ElementBytes(output.spec->dtype)});
    }
  }

  // As an ElementSource of the last step's output.
  const std::byte* Compute(int64_t first, int64_t count, std::byte* room) const {
    alignas(64) std::array<std::byte, kMaxFusedLaunches * kMaxBlockBytes> intermediates;
    alignas(64) std::array<std::array<std::byte, kMaxBlockBytes>, 2> gathered;
    std::array<std::byte*, kMaxFusedLaunches> results;
    const int64_t share = DivideUp(count, std::ssize(steps_));
    std::byte* unused = intermediates.data();
    for (size_t s = 0; s < steps_.size(); ++s) {
      const Step& step = steps_[s];
      Prefetch(first + count + static_cast<int64_t>(s) * share, share);
      std::array<const std::byte*, 2> from{};
      for (size_t i = 0; i < step.operands.size(); ++i) {
        const Operand& operand = step.operands[i];
        from[i] =
            operand.array ? Read(operand, first, count, gathered[i].data()) : results[operand.step];
      }
      if (!step.output.transient) {
        results[s] = step.output.data + first * step.width;
      } else {
        results[s] =
            s + 1 == steps_.size() ? room : std::exchange(unused, unused + kBlock * step.width);
      }
      step.arithmetic.Run(step.loop, from[0], from[step.operands.size() - 1], results[s], count);
    }
    return results[steps_.size() - 1];
  }

 private:
  // An earlier step's output, or else an array from outside the chain.
  struct Operand {
    size_t step = 0;
    std::optional<StridedArray> array;
    int width = 0;
    std::vector<std::byte> constant;  // A block of it, if it has one element.
  };

  struct Step {
    Arithmetic arithmetic;
    InnerLoop loop;
    std::vector<Operand> operands;
    View output;
    int width;
  };

  Operand OperandOf(const View& input, const Part& part, const Shape& shape) {
    // Outputs take turns in memory, so it is the latest one there.
    for (size_t s = steps_.size(); s-- > 0;) {
      if (steps_[s].output.data == input.data) return {.step = s};
    }
    Operand operand{.array = ArrayOf(input, part, shape), .width = ElementBytes(input.spec->dtype)};
    const std::pair<const std::byte*, int> dense{
        operand.array->Run(0, StridedLoop{shape}.elements()), operand.width};
    if (dense.first != nullptr && std::ranges::count(dense_inputs_, dense) == 0)
      dense_inputs_.push_back(dense);
    if (operand.array->is_constant()) {
      operand.constant.resize(kBlock * operand.width);
      operand.array->Gather(0, kBlock, operand.constant.data());
    }
    return operand;
  }

  // Each step asks for its share of the next block, so that memory is never idle.
  [[gnu::always_inline]] void Prefetch(int64_t first, int64_t count) const {
    for (const auto& [data, width] : dense_inputs_) {
      for (int64_t i = 0; i < count * width; i += 64)
        __builtin_prefetch(data + first * width + i, 0, /*locality=*/2);
    }
  }

  static const std::byte* Read(const Operand& operand, int64_t first, int64_t count,
                               std::byte* room) {
    if (!operand.constant.empty()) return operand.constant.data();
    const std::byte* const run = operand.array->Run(first, count);
    if (run != nullptr) return run;
    operand.array->Gather(first, count, room);
    return room;
  }

  std::vector<Step> steps_;
  std::vector<std::pair<const std::byte*, int>> dense_inputs_;  // With their widths.
};

}  // namespace

Fusion FusionOf(std::string_view op, const Attributes& attributes,
                std::span<const TensorSpec> inputs) {
  if (IsSum(op)) return Fusion::kReduction;
  if (std::ranges::count(ElementwiseLoops(), op, &InnerLoops::op) == 0 ||
      UsesReciprocal(attributes) || (op == "divide" && !IsFloat(inputs[0].dtype)))
    return Fusion::kNone;
  const Op& definition = *FindOp(op);
  const Shape result = InferOutputs(definition, attributes, inputs)->front().shape;
  const std::vector<StridedLoop> loops = NonEmptyLoops(definition, attributes, inputs, result);
  const bool plain = loops.size() == 1 && loops[0].from.size() == inputs.size();
  return plain ? Fusion::kElementwise : Fusion::kNone;
}

void RunFused(std::span<Launch* const> launches, const Executor& executor) {
  const std::array items = {launches.front()->items.data()};
  const Executor own = executor.For(items);
  const bool sums = IsSum(launches.back()->op);
  const Chain chain(launches.first(launches.size() - (sums ? 1 : 0)));
  if (sums) return SumFrom(*launches.back(), std::bind_front(&Chain::Compute, &chain), own);
  own.ForEachRange(items[0]->outputs[0].spec->elements(), sizeof(double),
                   [&](int64_t first, int64_t total) {
                     alignas(64) std::array<std::byte, kMaxBlockBytes> room;
                     for (int64_t at = first; at < first + total; at += kBlock)
                       chain.Compute(at, std::min(kBlock, first + total - at), room.data());
                   });
}

}  // namespace linalgd::cpu
