// The operations that only move bits. Nothing here depends on more than an element's width.

#include "kernels/ops/movement/movement.h"

#include "kernels/cpu/movement/shuffles.h"
#include "kernels/cpu/movement/strided_loops.h"
#include "kernels/ops/solve/triangle.h"

namespace linalgd::cpu {
namespace {

template <bool kApart>
absl::Status Interleave(const Launch& /*launch*/, const LaunchItem& item,
                        const Executor& executor) {
  const TensorSpec& spec = *item.inputs[0].spec;
  const std::vector<View>& sides = kApart ? item.outputs : item.inputs;
  const std::vector<View>& halves = kApart ? item.inputs : item.outputs;
  const Zipper zipper{ElementBytes(spec.dtype),
                      spec.shape.back(),
                      kApart,
                      {sides[0].data, sides[1].data},
                      {halves[0].data, halves[1].data}};
  executor.ForEachRange(spec.elements(), 2 * zipper.width,
                        [&](int64_t first, int64_t count) { Zip(zipper, first, count); });
  return absl::OkStatus();
}

// Any operation whose strided loops are all copies.
absl::Status Move(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  for (const StridedLoop& loop : LoopsOf(launch, item)) {
    const bool in_place = loop.from[0].tensor == 0 && item.inputs[0].data == item.outputs[0].data;
    if (!in_place) CopyLoop(loop, item, executor);
  }
  return absl::OkStatus();
}

absl::Status MaskedFill(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  alignas(64) static constexpr std::array<std::byte, kBlockBytes> kZeros{};
  const bool zero = ZeroesTheRest(*launch.attributes);
  const int width = ElementBytes(item.outputs[0].spec->dtype);
  for (const StridedLoop& loop : LoopsOf(launch, item)) {
    MapLoop(loop, item, executor, [&](const std::byte* const* from, std::byte* to, int64_t count) {
      Select(width, from[1], from[2], zero ? kZeros.data() : from[0], to, count);
    });
  }
  return absl::OkStatus();
}

absl::Status Diagonal(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  const View& x = item.inputs[0];
  const View& result = item.outputs[0];
  if (result.spec->elements() == 0) return absl::OkStatus();
  const int64_t n = result.spec->shape.back();
  const int64_t matrix_size = x.spec->elements() / (result.spec->elements() / n);
  const TriangleLayout layout(
      TriangleAttributes(Find<bool>(*launch.attributes, "lower").value_or(false), false), *x.spec,
      x.spec->rank() > 1 ? x.spec->shape.back() : n);
  WithWidth(ElementBytes(x.spec->dtype), [&]<typename Bits>(Bits) {
    constexpr int64_t kCacheLine = 64;
    executor.ForEachRange(result.spec->elements(), kCacheLine, [&](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; ++i)
        result.as<Bits>()[i] = x.as<Bits>()[i / n * matrix_size + layout.Offset(i % n, i % n)];
    });
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> MovementKernels() {
  return {{"fill", EachItem<Move>},
          {"broadcast_lane", EachItem<Move>},
          {"slice", EachItem<Move>},
          {"update_slice", EachItem<Move>},
          {"reshape", EachItem<Move>},
          {"expand_dims", EachItem<Move>},
          {"transpose", EachItem<Move>},
          {"concatenate", EachItem<Move>},
          {"masked_fill", EachItem<MaskedFill>},
          {"where", EachItem<MaskedFill>},
          {"interleave", EachItem<Interleave</*kApart=*/false>>},
          {"deinterleave", EachItem<Interleave</*kApart=*/true>>},
          {"diagonal", EachItem<Diagonal>}};
}

}  // namespace linalgd::cpu
