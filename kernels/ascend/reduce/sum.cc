#include "kernels/ascend/kernels.h"
#include "kernels/ascend/reduce/axis_parts.h"

namespace linalgd::ascend {
namespace {

SumItem ItemFor(const AxisSplit& shape, int64_t x, int64_t result) {
  return {shape.outer * shape.inner, x, result, shape.length, shape.inner};
}

}  // namespace

bool CanSum(const Attributes& /*attributes*/, InputSpecs inputs) {
  return inputs[0].dtype == DType::kFloat32;
}

absl::Status Sum(Launch& launch, AscendStream& stream) {
  std::vector<SumItem> of_parts;
  std::vector<SumItem> totals;
  for (const LaunchItem& item : launch.items) {
    const AxisSplit whole = SplitAtAxis(*launch.attributes, *item.inputs[0].spec);
    const int64_t x = AddressOf(item.inputs[0]);
    const int64_t sums = whole.outer * whole.inner;
    if (sums == 0) continue;
    const AxisParts parts(whole, sums, DivideUp(AxisParts::kCores, sums), kMaxRun);
    if (!parts.cut()) {
      totals.push_back(ItemFor(whole, x, AddressOf(item.outputs[0])));
      continue;
    }
    LINALGD_ASSIGN_OR_RETURN(const int64_t partial, stream.Scratch(4 * parts.result_count()));
    parts.ForEach([&](const AxisSplit& shape, int64_t element, int64_t result) {
      of_parts.push_back(ItemFor(shape, x + 4 * element, partial + 4 * result));
    });
    totals.push_back(ItemFor(parts.results(), partial, AddressOf(item.outputs[0])));
  }
  Program program;
  program.Add(of_parts);
  program.Add(totals);
  return stream.Run(program);
}

}  // namespace linalgd::ascend
