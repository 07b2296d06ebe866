
#include "core/float_format.h"
#include "kernels/ascend/kernels.h"
#include "kernels/ascend/runtime/ascend_stream.h"

namespace linalgd::ascend {
namespace {

// The fewest searches that the kernel gives one core at a time.
constexpr int64_t kSearchesPerUnit = 8;

SearchKind KindFor(DType dtype) {
  if (KindOf(dtype) == DTypeKind::kFloat) return kSearchFloat;
  return KindOf(dtype) == DTypeKind::kSigned ? kSearchSigned : kSearchUnsigned;
}

int32_t TopOfInfinity(DType dtype) {
  return IsFloat(dtype)
             ? static_cast<int32_t>(FormatOf(dtype).infinity() >> (FormatOf(dtype).bits - 16))
             : 0;
}

absl::Status Search(Launch& launch, AscendStream& stream, int32_t direction) {
  std::vector<int64_t> table;
  int64_t units = 0;
  int64_t length = 0;
  for (const LaunchItem& item : launch.items) {
    if (item.inputs[0].spec->elements() == 0) continue;
    const AxisSplit split = SplitAtAxis(*launch.attributes, *item.inputs[0].spec);
    int64_t* fields = &*table.insert(table.end(), kItemFields, 0);
    fields[kSearchX] = AddressOf(item.inputs[0]);
    fields[kSearchIndices] = AddressOf(item.outputs[0]);
    fields[kSearchValues] = item.outputs.size() > 1 ? AddressOf(item.outputs[1]) : 0;
    fields[kSearchOuter] = split.outer;
    fields[kSearchInner] = split.inner;
    units += 1 + split.outer * split.inner / kSearchesPerUnit;
    length = split.length;
  }
  if (table.empty()) return absl::OkStatus();

  LINALGD_ASSIGN_OR_RETURN(int64_t* const items, stream.UploadItems(table));
  const LaunchItem& first = launch.items.front();
  const DType dtype = first.inputs[0].spec->dtype;
  stream.LaunchKernel(units, [&](uint32_t blocks, void* queue) {
    stream.kernels().search(blocks, queue, items, static_cast<int32_t>(table.size() / kItemFields),
                            length, ElementBytes(dtype), KindFor(dtype), TopOfInfinity(dtype),
                            direction, ElementBytes(first.outputs[0].spec->dtype));
  });
  return absl::OkStatus();
}

}  // namespace

bool CanSearch(const Attributes& /*attributes*/, InputSpecs inputs) {
  const int width = ElementBytes(inputs[0].dtype);
  return width == 2 || width == 4;
}

absl::Status ArgMin(Launch& launch, AscendStream& stream) { return Search(launch, stream, 1); }
absl::Status ArgMax(Launch& launch, AscendStream& stream) { return Search(launch, stream, -1); }

}  // namespace linalgd::ascend
