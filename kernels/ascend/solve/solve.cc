#include "kernels/ops/solve/triangle.h"

#include <algorithm>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/runtime/ascend_stream.h"

namespace linalgd::ascend {

namespace {

// With `again`, it solves for what an earlier launch left in x, whose pivots that one has checked.
absl::Status Solve(Launch& launch, const Attributes& attributes, bool again, AscendStream& stream) {
  const LaunchItem& first = launch.items.front();
  const int64_t n = first.inputs[1].spec->shape[0];
  if (n == 0) return absl::OkStatus();
  const auto count = static_cast<int32_t>(launch.items.size());
  std::vector<int64_t> table(count * kItemFields);
  int64_t columns = 0;
  for (int32_t i = 0; i < count; ++i) {
    const LaunchItem& item = launch.items[i];
    const TriangleLayout layout(attributes, *item.inputs[0].spec, n);
    int64_t* fields = &table[i * kItemFields];
    fields[kSolveA] = AddressOf(item.inputs[0]);
    fields[kSolveB] = AddressOf(again ? item.outputs[0] : item.inputs[1]);
    fields[kSolveX] = AddressOf(item.outputs[0]);
    fields[kSolveColumns] = RightHandSides(*item.inputs[1].spec);
    fields[kSolveLinear] = layout.linear();
    fields[kSolveQuadratic] = layout.quadratic();
    fields[kSolveLinesAreRows] = layout.lines_are_rows() ? 1 : 0;
    columns += fields[kSolveColumns];
  }

  const int64_t report_bytes = count * static_cast<int64_t>(sizeof(int32_t));
  LINALGD_ASSIGN_OR_RETURN(std::byte* const report, stream.Scratch(report_bytes));
  LINALGD_ASSIGN_OR_RETURN(int64_t* const items, stream.UploadItems(table));
  const TriangleLayout layout(attributes, *first.inputs[0].spec, n);
  stream.LaunchKernel(columns, [&](uint32_t blocks, void* queue) {
    stream.kernels().solve(blocks, queue, items, count, reinterpret_cast<int32_t*>(report), n,
                           layout.forward(), layout.unit_diagonal());
  });

  // The kernel sees every pivot as it divides by it, so the check costs no pass of its own.
  if (again || !ChecksPivots(attributes)) return absl::OkStatus();
  const auto zero_pivots = std::make_shared<std::vector<int32_t>>(count);
  stream.Download(reinterpret_cast<std::byte*>(zero_pivots->data()), report, report_bytes);
  stream.OnSuccess([&launch, zero_pivots] {
    for (size_t i = 0; i < zero_pivots->size(); ++i) {
      if ((*zero_pivots)[i] >= 0) launch.items[i].fault = SingularAt((*zero_pivots)[i]);
    }
  });
  return absl::OkStatus();
}

}  // namespace

bool CanSolve(const Attributes& /*attributes*/, InputSpecs inputs) {
  return inputs[0].dtype == DType::kFloat32 && RightHandSides(inputs[1]) < kMaxPitch;
}

absl::Status SolveTriangular(Launch& launch, AscendStream& stream) {
  return Solve(launch, *launch.attributes, /*again=*/false, stream);
}

absl::Status ChoSolve(Launch& launch, AscendStream& stream) {
  const auto [first, second] = ChoSolvePhases(*launch.attributes);
  LINALGD_RETURN_IF_ERROR(Solve(launch, first, /*again=*/false, stream));
  return Solve(launch, second, /*again=*/true, stream);
}

}  // namespace linalgd::ascend
