#include <optional>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/reduce/axis_parts.h"

namespace linalgd::ascend {
namespace {

std::optional<SearchType> SearchTypeOf(DType dtype) {
  switch (dtype) {
    case DType::kFloat16:
      return kSearchFloat16;
    case DType::kBfloat16:
      return kSearchBfloat16;
    case DType::kInt16:
      return kSearchInt16;
    case DType::kUint16:
      return kSearchUint16;
    case DType::kFloat32:
      return kSearchFloat32;
    case DType::kInt32:
      return kSearchInt32;
    case DType::kUint32:
      return kSearchUint32;
    default:
      return std::nullopt;
  }
}

SearchItem WithShape(SearchItem search, const AxisSplit& shape) {
  search.outer = shape.outer;
  search.length = shape.length;
  search.inner = shape.inner;
  search.units = shape.inner != 1
                     ? shape.outer * DivideUp(shape.inner, kColumns)
                     : DivideUp(shape.outer, shape.length <= kMaxShortRow ? kShortRows : kLongRows);
  return search;
}

// The parts of a row lie as rows do, so many of them share a unit.
AxisParts PartsOf(const AxisSplit& whole, int64_t units) {
  constexpr int64_t kLeastLength = 512;
  const int64_t wanted = DivideUp(AxisParts::kCores, whole.outer * DivideUp(whole.inner, kColumns));
  return {whole, units, whole.inner == 1 ? wanted * kLongRows : wanted, kLeastLength};
}

absl::Status Search(Launch& launch, AscendStream& stream, bool greatest) {
  std::vector<SearchItem> of_parts;
  std::vector<SearchItem> finals;
  for (const LaunchItem& item : launch.items) {
    const TensorSpec& x = *item.inputs[0].spec;
    if (x.elements() == 0) continue;
    const AxisSplit whole = SplitAtAxis(*launch.attributes, x);
    SearchItem search =
        WithShape({.x = AddressOf(item.inputs[0]),
                   .indices = AddressOf(item.outputs[0]),
                   .values = item.outputs.size() > 1 ? AddressOf(item.outputs[1]) : 0,
                   .type = SearchTypeOf(x.dtype).value(),
                   .greatest = greatest,
                   .index_bytes = ElementBytes(item.outputs[0].spec->dtype)},
                  whole);
    if (const AxisParts parts = PartsOf(whole, search.units); parts.cut()) {
      const int64_t bytes = ElementBytes(x.dtype);
      LINALGD_ASSIGN_OR_RETURN(const int64_t indices, stream.Scratch(8 * parts.result_count()));
      LINALGD_ASSIGN_OR_RETURN(const int64_t values, stream.Scratch(bytes * parts.result_count()));
      parts.ForEach([&](const AxisSplit& shape, int64_t element, int64_t result) {
        of_parts.push_back(WithShape({.x = search.x + bytes * element,
                                      .indices = indices + 8 * result,
                                      .values = values + bytes * result,
                                      .type = search.type,
                                      .greatest = greatest,
                                      .index_bytes = 8},
                                     shape));
      });
      search = WithShape(search, parts.results());
      search.x = values;
      search.part_length = parts.length();
      search.part_indices = indices;
    }
    finals.push_back(search);
  }
  Program program;
  program.Add(of_parts);
  program.Add(finals);
  return stream.Run(program);
}

}  // namespace

bool CanSearch(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& x = inputs[0];
  return SearchTypeOf(x.dtype) && (x.rank() == 0 || SplitAtAxis(attributes, x).inner < kMaxPitch);
}

absl::Status ArgMin(Launch& launch, AscendStream& stream) { return Search(launch, stream, false); }
absl::Status ArgMax(Launch& launch, AscendStream& stream) { return Search(launch, stream, true); }

}  // namespace linalgd::ascend
