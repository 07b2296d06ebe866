#include "kernels/ops/search/nearest.h"

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/runtime/ascend_stream.h"

namespace linalgd::ascend {

// A cosine's lengths could overflow or underflow float32, and a very long kernel would pass for a
// hung one.
bool CanFindNearest(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& points = inputs[1];
  return points.dtype == DType::kFloat32 && MetricOf(attributes) != Metric::kCosine &&
         Get<int64_t>(attributes, "k") <= kMaxNeighbours &&
         (points.rank() == 0 || NearestWork(inputs) <= 0x1p36);
}

absl::Status Nearest(Launch& launch, AscendStream& stream) {
  std::vector<int64_t> table;
  int64_t queries = 0;
  for (const LaunchItem& item : launch.items) {
    int64_t* fields = &*table.insert(table.end(), kItemFields, 0);
    fields[kNearestQueries] = AddressOf(item.inputs[0]);
    fields[kNearestPoints] = AddressOf(item.inputs[1]);
    fields[kNearestIndices] = AddressOf(item.outputs[0]);
    fields[kNearestScores] = AddressOf(item.outputs[1]);
    fields[kNearestQueryCount] = item.inputs[0].spec->shape[0];
    fields[kNearestPointCount] = item.inputs[1].spec->shape[0];
    queries += fields[kNearestQueryCount];
  }
  LINALGD_ASSIGN_OR_RETURN(int64_t* const items, stream.UploadItems(table));
  stream.LaunchKernel(queries, [&](uint32_t blocks, void* queue) {
    stream.kernels().nearest(blocks, queue, items, static_cast<int32_t>(launch.items.size()),
                             launch.items.front().inputs[1].spec->shape[1],
                             Get<int64_t>(*launch.attributes, "k"),
                             MetricOf(*launch.attributes) == Metric::kL2);
  });
  return absl::OkStatus();
}

}  // namespace linalgd::ascend
