#include <algorithm>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/runtime/ascend_stream.h"

namespace linalgd::ascend {

bool CanSum(const Attributes& /*attributes*/, InputSpecs inputs) {
  return inputs[0].dtype == DType::kFloat32;
}

absl::Status Sum(Launch& launch, AscendStream& stream) {
  std::vector<int64_t> table;
  int64_t sums = 0;
  for (const LaunchItem& item : launch.items) {
    const AxisSplit split = SplitAtAxis(*launch.attributes, *item.inputs[0].spec);
    int64_t* fields = &*table.insert(table.end(), kItemFields, 0);
    fields[kSumX] = AddressOf(item.inputs[0]);
    fields[kSumResult] = AddressOf(item.outputs[0]);
    fields[kSumOuter] = split.outer;
    fields[kSumLength] = split.length;
    fields[kSumInner] = split.inner;
    sums += split.outer * split.inner;
  }
  LINALGD_ASSIGN_OR_RETURN(int64_t* const items, stream.UploadItems(table));
  stream.LaunchKernel(sums, [&](uint32_t blocks, void* queue) {
    stream.kernels().sum(blocks, queue, items, static_cast<int32_t>(launch.items.size()));
  });
  return absl::OkStatus();
}

}  // namespace linalgd::ascend
