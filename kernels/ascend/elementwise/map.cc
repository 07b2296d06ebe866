// Turns the strided loops of the elementwise and moving operations, and casts, into items of one
// kernel.

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/ascend/kernels.h"
#include "kernels/ascend/runtime/ascend_stream.h"
#include "kernels/ops/cast/cast.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/elementwise/binary.h"
#include "kernels/ops/movement/movement.h"

namespace linalgd::ascend {
namespace {

static_assert(kMapAxes == kMaxRank);

std::optional<MapType> TypeOf(DType dtype) {
  if (dtype == DType::kFloat16) return kMapFloat16;
  if (dtype == DType::kFloat32) return kMapFloat32;
  if (dtype == DType::kInt16) return kMapInt16;
  if (dtype == DType::kInt32) return kMapInt32;
  return std::nullopt;
}

// Only the conversions that both chips do exactly as we define them.
std::optional<MapAction> ActionOf(const Cast& cast) {
  if (!TypeOf(cast.from)) return std::nullopt;
  if (cast.changes_nothing()) return kMapCopy;
  const bool nearest = cast.rounding == Rounding::kNearestEven;
  if (cast.to == DType::kFloat32 && !cast.saturate && (nearest || cast.from != DType::kInt32)) {
    return kMapToFloat32;
  }
  if (cast.from != DType::kFloat32) return std::nullopt;
  if (cast.to == DType::kFloat16 && nearest && !cast.saturate) return kMapToFloat16;
  if (cast.to == DType::kInt32 && cast.rounding != Rounding::kOdd && cast.saturate)
    return kMapToInt32;
  return std::nullopt;
}

// The axes go last, after some of size 1.
void Describe(const StridedLoop& loop, const LaunchItem& item, int64_t* fields) {
  const auto padding = static_cast<int>(kMapAxes - loop.shape.size());
  std::ranges::copy(loop.shape, std::fill_n(fields + kMapSizes, padding, 1));
  fields[kMapRows] = loop.elements() / loop.shape.back();
  for (size_t i = 0; i <= loop.from.size(); ++i) {
    const Part& part = i == 0 ? loop.to : loop.from[i - 1];
    const View& tensor = (i == 0 ? item.outputs : item.inputs)[part.tensor];
    int64_t* own = fields + kMapFirstPart + i * kMapPartFields;
    own[kMapWidth] = ElementBytes(tensor.spec->dtype);
    own[kMapAddress] = AddressOf(tensor) + part.offset * own[kMapWidth];
    std::ranges::copy(part.strides, own + kMapStrides + padding);
  }
}

// `action` is for the strided loops that have every input; the others are copies.
absl::Status Map(Launch& launch, AscendStream& stream, MapAction action,
                 Rounding rounding = Rounding::kNearestEven) {
  std::vector<int64_t> table;
  int64_t units = 0;
  for (const LaunchItem& item : launch.items) {
    for (const StridedLoop& loop :
         NonEmptyLoops(*FindOp(launch.op), *launch.attributes, SpecsOf(item.inputs),
                       item.outputs[0].spec->shape)) {
      int64_t* fields = &*table.insert(table.end(), kMapFields, 0);
      fields[kMapAction] = loop.from.size() == item.inputs.size() ? action : kMapCopy;
      fields[kMapType] = TypeOf(item.inputs[0].spec->dtype).value_or(kMapFloat32);
      fields[kMapRounding] = static_cast<int64_t>(rounding);
      Describe(loop, item, fields);
      units += 1 + loop.elements() / kMaxRun;
    }
  }
  if (table.empty()) return absl::OkStatus();
  LINALGD_ASSIGN_OR_RETURN(int64_t* const items, stream.UploadItems(table));
  stream.LaunchKernel(units, [&](uint32_t blocks, void* queue) {
    stream.kernels().map(blocks, queue, items, static_cast<int32_t>(table.size() / kMapFields));
  });
  return absl::OkStatus();
}

}  // namespace

bool CanMove(const Attributes& /*attributes*/, InputSpecs /*inputs*/) { return true; }

absl::Status Move(Launch& launch, AscendStream& stream) { return Map(launch, stream, kMapCopy); }

absl::Status MaskedFill(Launch& launch, AscendStream& stream) {
  return Map(launch, stream, ZeroesTheRest(*launch.attributes) ? kMapSelectOrZero : kMapSelect);
}

bool CanCombine(const Attributes& /*attributes*/, InputSpecs inputs) {
  return TypeOf(inputs[0].dtype).has_value();
}

bool CanDivide(const Attributes& attributes, InputSpecs inputs) {
  return CanCombine(attributes, inputs) && KindOf(inputs[0].dtype) == DTypeKind::kFloat &&
         !UsesReciprocal(attributes);
}

absl::Status Elementwise(Launch& launch, AscendStream& stream) {
  // In the order of MapAction.
  constexpr std::array kOperations = {"add",    "subtract", "multiply",
                                      "divide", "minimum",  "maximum"};
  const auto action = std::ranges::find(kOperations, launch.op) - kOperations.begin();
  return Map(launch, stream, static_cast<MapAction>(action));
}

bool CanCast(const Attributes& attributes, InputSpecs inputs) {
  return ActionOf(CastOf(attributes, inputs[0].dtype)).has_value();
}

absl::Status CastEach(Launch& launch, AscendStream& stream) {
  const Cast cast = CastOf(*launch.attributes, launch.items.front().inputs[0].spec->dtype);
  return Map(launch, stream, ActionOf(cast).value(), cast.rounding);
}

}  // namespace linalgd::ascend
