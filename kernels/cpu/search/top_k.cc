// top_k keeps the best so far in a heap. Most elements meet only one comparison, with the worst.

#include <algorithm>
#include <limits>

#include "kernels/cpu/kernels.h"
#include "kernels/ops/op.h"

namespace linalgd::cpu {
namespace {

constexpr int64_t kStepsPerCheck = 1 << 15;
// A plan reserves memory for one heap, so larger ones than this take turns.
constexpr int64_t kMaxConcurrentPlaces = 1 << 16;

// Orders elements of any dtype as arg_extreme_scan.h describes: the best has the least key.
template <typename Bits>
class Keys {
 public:
  Keys(DType dtype, bool largest)
      : floats_(IsFloat(dtype)),
        infinity_(floats_ ? FormatOf(dtype).infinity() : 0),
        offset_(KindOf(dtype) == DTypeKind::kSigned ? kSign : 0),
        flip_(largest ? std::numeric_limits<Bits>::max() : 0) {}

  Bits operator()(Bits bits) const {
    if (!floats_) return bits ^ offset_ ^ flip_;
    const Bits magnitude = bits & ~kSign;
    const Bits ordered = (bits & kSign) != 0 ? kSign - magnitude : kSign + magnitude;
    return magnitude > infinity_ ? 0 : ordered ^ flip_;
  }

 private:
  static constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);

  const bool floats_;
  const Bits infinity_;
  const Bits offset_;
  const Bits flip_;
};

template <typename Bits>
void FindTop(const LaunchItem& item, const AxisSplit& split, int64_t k, Keys<Bits> key_of,
             int64_t search, const Executor& executor) {
  const auto [outer, length, inner] = split;
  const Bits* const x =
      item.inputs[0].as<Bits>() + search / inner * length * inner + search % inner;
  std::vector<std::pair<Bits, int64_t>> heap;
  heap.reserve(k);
  for (int64_t i = 0; i < length; ++i) {
    if ((i + 1) % kStepsPerCheck == 0 && executor.ShouldStop()) return;
    const Bits key = key_of(x[i * inner]);
    if (i >= k) {
      if (key >= heap.front().first) continue;
      std::ranges::pop_heap(heap);
      heap.pop_back();
    }
    heap.emplace_back(key, i);
    std::ranges::push_heap(heap);
  }
  for (int64_t place = k - 1; place >= 0; --place, heap.pop_back()) {
    if ((place + 1) % kStepsPerCheck == 0 && executor.ShouldStop()) return;
    std::ranges::pop_heap(heap);
    const int64_t to = (search / inner * k + place) * inner + search % inner;
    item.outputs[0].as<int64_t>()[to] = heap.back().second;
    item.outputs[1].as<Bits>()[to] = x[heap.back().second * inner];
  }
}

absl::Status TopK(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  if (item.outputs[0].spec->elements() == 0) return absl::OkStatus();
  const TensorSpec& x = *item.inputs[0].spec;
  const AxisSplit split = SplitAtAxis(*launch.attributes, x);
  const auto k = Get<int64_t>(*launch.attributes, "k");
  WithWidth(ElementBytes(x.dtype), [&]<typename Bits>(Bits) {
    const Keys<Bits> keys(x.dtype, Get<bool>(*launch.attributes, "largest"));
    const auto run = [&](int64_t first, int64_t count) {
      for (int64_t search = first; search < first + count; ++search) {
        if (split.length >= kStepsPerCheck && executor.ShouldStop()) return;
        FindTop(item, split, k, keys, search, executor);
      }
    };
    const int64_t searches = split.outer * split.inner;
    k > kMaxConcurrentPlaces ? run(0, searches)
                             : executor.ForEachRange(searches, 16 * split.length, run);
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> TopKernels() { return {{"top_k", EachItem<TopK>}}; }

}  // namespace linalgd::cpu
