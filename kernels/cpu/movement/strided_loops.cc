#include "kernels/cpu/movement/strided_loops.h"

#include <array>

#include "hwy/cache_control.h"
#include "kernels/cpu/movement/shuffles.h"
#include "kernels/cpu/movement/transpose.h"
#include "kernels/ops/catalog.h"

namespace linalgd::cpu {
namespace {

// Below this, a transpose's rows or columns share cache lines as they are.
constexpr int64_t kMinTransposeSide = 4;
// A square of it, on both sides, stays in L2.
constexpr int64_t kTransposeTile = 128;

// An output this large would not stay in the cache, so it is written straight to memory.
bool IsStreamed(const StridedLoop& loop, int width) { return loop.elements() * width >= 8 << 20; }

// The source runs along `axis` and the target along the last one.
void CopyTransposed(const StridedLoop& loop, size_t axis, const LaunchItem& item,
                    const Executor& executor) {
  const Part& from = loop.from[0];
  const View& source = item.inputs[from.tensor];
  const int width = ElementBytes(source.spec->dtype);
  const size_t last = loop.shape.size() - 1;
  Shape tiles = loop.shape;
  for (const size_t tiled : {axis, last}) tiles[tiled] = DivideUp(tiles[tiled], kTransposeTile);
  const int64_t count = StridedLoop{tiles}.elements();
  executor.ForEachRange(count, loop.elements() / count * width, [&](int64_t first, int64_t size) {
    for (int64_t tile = first; tile < first + size; ++tile) {
      int64_t from_offset = from.offset;
      int64_t to_offset = loop.to.offset;
      std::array<int64_t, kMaxRank> extents;
      for (int64_t a = last, rest = tile; a >= 0; rest /= tiles[a--]) {
        const int64_t start = rest % tiles[a] * (tiles[a] == loop.shape[a] ? 1 : kTransposeTile);
        from_offset += start * from.strides[a];
        to_offset += start * loop.to.strides[a];
        extents[a] = std::min(kTransposeTile, loop.shape[a] - start);
      }
      Transpose(width, source.data + from_offset * width, from.strides[last],
                item.outputs[loop.to.tensor].data + to_offset * width, loop.to.strides[axis],
                extents[last], extents[axis]);
    }
  });
}

}  // namespace

StridedArray ArrayOf(const View& tensor, const Part& part, const Shape& shape) {
  const int width = ElementBytes(tensor.spec->dtype);
  return {tensor.data + part.offset * width, width, shape, part.strides};
}

std::vector<StridedLoop> LoopsOf(const Launch& launch, const LaunchItem& item) {
  return NonEmptyLoops(*FindOp(launch.op), *launch.attributes, SpecsOf(item.inputs),
                       item.outputs[0].spec->shape);
}

void MapLoop(const StridedLoop& loop, const LaunchItem& item, const Executor& executor,
             BlockFunction function) {
  constexpr size_t kMaxSources = 3;
  std::vector<StridedArray> sources;
  sources.reserve(loop.from.size());
  for (const Part& part : loop.from)
    sources.push_back(ArrayOf(item.inputs[part.tensor], part, loop.shape));
  const View& output = item.outputs[loop.to.tensor];
  const StridedArray target = ArrayOf(output, loop.to, loop.shape);
  const int width = ElementBytes(output.spec->dtype);
  const bool streamed = IsStreamed(loop, width);
  int widest = width;
  for (const Part& part : loop.from)
    widest = std::max(widest, ElementBytes(item.inputs[part.tensor].spec->dtype));

  executor.ForEachRange(loop.elements(), widest, [&](int64_t first, int64_t total) {
    alignas(64) std::array<std::array<std::byte, kBlockBytes>, kMaxSources + 1> buffers;
    std::array<const std::byte*, kMaxSources> from{};
    for (int64_t at = first, count = 0; at < first + total; at += count) {
      const int64_t most = std::min(kBlockBytes / widest, first + total - at);
      count = target.WithinLongRun(at, most);
      for (const StridedArray& source : sources) count = source.WithinLongRun(at, count);
      for (size_t i = 0; i < sources.size(); ++i) {
        if (at > first && sources[i].is_constant()) continue;
        from[i] = sources[i].Run(at, count);
        if (from[i] != nullptr) continue;
        sources[i].Gather(at, sources[i].is_constant() ? most : count, buffers[i].data());
        from[i] = buffers[i].data();
      }
      std::byte* const run = target.Run(at, count);
      std::byte* const staged = buffers.back().data();
      function(from.data(), run == nullptr || streamed ? staged : run, count);
      if (run == nullptr) {
        target.Scatter(at, count, staged);
      } else if (streamed) {
        StreamCopy(staged, run, count * width);
      }
    }
    if (streamed) hwy::FlushStream();
  });
}

void CopyLoop(const StridedLoop& loop, const LaunchItem& item, const Executor& executor) {
  const Part& from = loop.from[0];
  const size_t axis = std::ranges::find(from.strides, 1) - from.strides.begin();
  if (axis + 1 < loop.shape.size() && from.strides.back() > 1 && loop.to.strides.back() == 1 &&
      std::min(loop.shape[axis], loop.shape.back()) >= kMinTransposeSide) {
    return CopyTransposed(loop, axis, item, executor);
  }
  const View& input = item.inputs[from.tensor];
  const int width = ElementBytes(input.spec->dtype);
  std::byte* const dense =
      ArrayOf(item.outputs[loop.to.tensor], loop.to, loop.shape).Run(0, loop.elements());
  if (dense == nullptr || IsStreamed(loop, width)) {
    return MapLoop(loop, item, executor,
                   [&](const std::byte* const* source, std::byte* to, int64_t count) {
                     std::copy_n(source[0], count * width, to);
                   });
  }
  const StridedArray source = ArrayOf(input, from, loop.shape);
  executor.ForEachRange(loop.elements(), width, [&](int64_t first, int64_t count) {
    source.Gather(first, count, dense + first * width);
  });
}

}  // namespace linalgd::cpu
