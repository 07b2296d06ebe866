// The operations that only move bits. Nothing here depends on more than an element's width.

#include "kernels/ops/movement.h"

#include <cstring>

#include "kernels/cpu/blocks.h"
#include "kernels/cpu/shuffles.h"
#include "kernels/ops/solve.h"

namespace linalgd::cpu {
namespace {

void ZipAll(Launch& launch, ThreadPool& pool, bool apart) {
  for (const LaunchItem& item : launch.items) {
    const TensorSpec& spec = *item.inputs[0].spec;
    const std::vector<View>& sides = apart ? item.outputs : item.inputs;
    const std::vector<View>& halves = apart ? item.inputs : item.outputs;
    const Zipper zipper{ElementBytes(spec.dtype),
                        spec.shape.back(),
                        apart,
                        {sides[0].data, sides[1].data},
                        {halves[0].data, halves[1].data}};
    ForEachRange(pool, spec.elements(), 2 * zipper.width,
                 [&](int64_t first, int64_t count) { Zip(zipper, first, count); });
  }
}

}  // namespace

void Move(Launch& launch, ThreadPool& pool) {
  for (const LaunchItem& item : launch.items) {
    for (const Walk& walk : WalksOf(launch, item)) CopyWalk(walk, item, pool);
  }
}

void MaskedFill(Launch& launch, ThreadPool& pool) {
  alignas(64) static constexpr std::array<std::byte, kBlockBytes> kZeros{};
  const bool zero = ZeroesTheRest(*launch.attributes);
  for (const LaunchItem& item : launch.items) {
    const int width = ElementBytes(item.inputs[0].spec->dtype);
    for (const Walk& walk : WalksOf(launch, item)) {
      MapWalk(walk, item, pool, [&](const std::byte* const* from, std::byte* to, int64_t count) {
        Select(width, from[1], from[2], zero ? kZeros.data() : from[0], to, count);
      });
    }
  }
}

void Interleave(Launch& launch, ThreadPool& pool) { ZipAll(launch, pool, /*apart=*/false); }
void Deinterleave(Launch& launch, ThreadPool& pool) { ZipAll(launch, pool, /*apart=*/true); }

void Diagonal(Launch& launch, ThreadPool& /*pool*/) {
  const Attributes triangle =
      TriangleAttributes(Find<bool>(*launch.attributes, "lower").value_or(false), false);
  for (const LaunchItem& item : launch.items) {
    const View& x = item.inputs[0];
    const int width = ElementBytes(x.spec->dtype);
    const int64_t n = item.outputs[0].spec->shape[0];
    if (n == 0) continue;
    const TriangleLayout layout(triangle, *x.spec, x.spec->rank() == 2 ? x.spec->shape[1] : n);
    for (int64_t i = 0; i < n; ++i) {
      std::memcpy(item.outputs[0].data + i * width, x.data + layout.Offset(i, i) * width, width);
    }
  }
}

}  // namespace linalgd::cpu
