// Turns the strided loops of the elementwise, moving and bit operations, and casts, into items of
// one kernel.

#include <algorithm>
#include <array>
#include <optional>

#include "kernels/ascend/kernels.h"
#include "kernels/ops/bits/bits.h"
#include "kernels/ops/cast/cast.h"
#include "kernels/ops/catalog.h"
#include "kernels/ops/elementwise/binary.h"
#include "kernels/ops/movement/movement.h"

namespace linalgd::ascend {
namespace {

static_assert(kMapAxes == kMaxRank && kMapOdd == static_cast<int>(Rounding::kOdd));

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
  const bool even_or_odd =
      cast.rounding == Rounding::kNearestEven || cast.rounding == Rounding::kOdd;
  if (cast.to == DType::kFloat32 && !cast.saturate && (even_or_odd || cast.from != DType::kInt32))
    return kMapToFloat32;
  if (cast.from != DType::kFloat32) return std::nullopt;
  if (cast.to == DType::kFloat16 && even_or_odd && !cast.saturate) return kMapToFloat16;
  if (cast.to == DType::kInt32 && cast.saturate) return kMapToInt32;
  return std::nullopt;
}

// The axes go last, after some of size 1.
MapItem ItemFor(const StridedLoop& loop, const LaunchItem& job, MapAction action) {
  const auto padding = static_cast<int>(kMapAxes - loop.shape.size());
  const auto describe = [&](const Part& part, const View& tensor) {
    MapPart described{ElementBytes(tensor.spec->dtype)};
    described.address = AddressOf(tensor) + part.offset * described.element_bytes;
    std::ranges::copy(part.strides, described.strides + padding);
    return described;
  };
  MapItem item{.units = loop.elements() / loop.shape.back() * DivideUp(loop.shape.back(), kMaxRun),
               .action = action,
               .type = TypeOf(job.inputs[0].spec->dtype).value_or(kMapFloat32),
               .result = describe(loop.to, job.outputs[loop.to.tensor])};
  std::ranges::copy(loop.shape, std::fill_n(item.sizes, padding, 1));
  for (size_t i = 0; i < loop.from.size(); ++i)
    item.sources[i] = describe(loop.from[i], job.inputs[loop.from[i].tensor]);
  if (action == kMapMultiply && loop.from.size() == 1)
    item.sources[1] = item.sources[0];  // A square.
  return item;
}

// From the one input to one of the outputs, which have its shape.
StridedLoop EachElement(const LaunchItem& job, size_t output) {
  return {{job.inputs[0].spec->elements()}, {output, {1}}, {{0, {1}}}};
}

}  // namespace

absl::Status Map(Launch& launch, AscendStream& stream, MapAction action, Rounding rounding) {
  const Op& op = *FindOp(launch.op);
  std::vector<MapItem> items;
  for (const LaunchItem& job : launch.items) {
    const std::vector<StridedLoop> loops =
        op.loops != nullptr
            ? NonEmptyLoops(op, *launch.attributes, SpecsOf(job.inputs), job.outputs[0].spec->shape)
            : std::vector(job.inputs[0].spec->elements() > 0 ? 1 : 0, EachElement(job, 0));
    for (const StridedLoop& loop : loops) {
      items.push_back(
          ItemFor(loop, job, loop.from.size() == job.inputs.size() ? action : kMapCopy));
      items.back().rounding = static_cast<int64_t>(rounding);
    }
  }
  Program program;
  program.Add(items);
  return stream.Run(program);
}

bool CanTakeAny(const Attributes& /*attributes*/, InputSpecs /*inputs*/) { return true; }

bool CanCombine(const Attributes& /*attributes*/, InputSpecs inputs) {
  return TypeOf(inputs[0].dtype).has_value();
}

bool CanMapFloats(const Attributes& attributes, InputSpecs inputs) {
  return CanCombine(attributes, inputs) && IsFloat(inputs[0].dtype);
}

absl::Status MaskedFill(Launch& launch, AscendStream& stream) {
  return Map(launch, stream, ZeroesTheRest(*launch.attributes) ? kMapSelectOrZero : kMapSelect);
}

absl::Status Divide(Launch& launch, AscendStream& stream) {
  return Map(launch, stream,
             UsesReciprocal(*launch.attributes) ? kMapDivideByReciprocal : kMapDivide);
}

bool CanCast(const Attributes& attributes, InputSpecs inputs) {
  return ActionOf(CastOf(attributes, inputs[0].dtype)).has_value();
}

absl::Status CastEach(Launch& launch, AscendStream& stream) {
  const Cast cast = CastOf(*launch.attributes, launch.items.front().inputs[0].spec->dtype);
  return Map(launch, stream, ActionOf(cast).value(), cast.rounding);
}

absl::Status FindDivisionMagic(Launch& launch, AscendStream& stream) {
  std::vector<LaunchItem*> jobs;
  std::vector<MapItem> items;
  for (LaunchItem& job : launch.items) {
    if (job.inputs[0].spec->elements() == 0) continue;
    MapItem magic = ItemFor(EachElement(job, 0), job, kMapMagic);
    LINALGD_ASSIGN_OR_RETURN(magic.bad_divisors, stream.Scratch(16 * magic.units));
    jobs.push_back(&job);
    items.insert(items.end(), {magic, ItemFor(EachElement(job, 1), job, kMapMagicShift)});
  }
  Program program;
  program.Add(items);
  LINALGD_RETURN_IF_ERROR(stream.Run(program));
  for (size_t i = 0; i < jobs.size(); ++i) {
    const MapItem& magic = items[2 * i];
    stream.Read(
        magic.bad_divisors, 2 * magic.units, [job = jobs[i]](std::span<const int64_t> pairs) {
          const int bits = 8 * ElementBytes(job->inputs[0].spec->dtype);
          for (int64_t run = std::ssize(pairs) / 2; run-- > 0;) {
            if (pairs[2 * run] >= 0)
              job->fault =
                  CheckMagicDivisor(pairs[2 * run + 1], bits, run * kMaxRun + pairs[2 * run]);
          }
        });
  }
  return absl::OkStatus();
}

}  // namespace linalgd::ascend
