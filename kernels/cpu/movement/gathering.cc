// take and eye.

#include <algorithm>
#include <utility>

#include "kernels/cpu/kernels.h"
#include "kernels/ops/movement/movement.h"

namespace linalgd::cpu {
namespace {

template <typename Index>
absl::Status CheckIndices(const View& indices, int64_t length, const Executor& executor) {
  const Index* const all = indices.as<Index>();
  return executor.CheckEachRange(
      indices.spec->elements(), sizeof(Index), [&](int64_t first, int64_t count) {
        for (int64_t i = first; i < first + count; ++i) {
          if (std::cmp_less(all[i], 0) || std::cmp_greater_equal(all[i], length))
            return BadIndexAt("indices", i, absl::StrCat(+all[i]), length);
        }
        return absl::OkStatus();
      });
}

// Makes some elements of the result, a run of `inner` for each index.
template <typename Bits, typename Index>
void CopyRuns(const LaunchItem& item, const AxisSplit& split, int64_t first, int64_t count) {
  const int64_t inner = split.inner;
  const std::span indices(item.inputs[1].as<const Index>(), item.inputs[1].spec->elements());
  const Bits* x = item.inputs[0].as<Bits>() + first / inner / indices.size() * split.length * inner;
  Bits* to = item.outputs[0].as<Bits>() + first;
  size_t next = first / inner % indices.size();
  for (int64_t within = first % inner; count > 0; within = 0) {
    const int64_t run = std::min(count, inner - within);
    const Bits* const from = x + indices[next] * inner + within;
    run == 1 ? static_cast<void>(*to = *from) : static_cast<void>(std::copy_n(from, run, to));
    to += run;
    count -= run;
    if (++next == indices.size()) {
      next = 0;
      x += split.length * inner;
    }
  }
}

absl::Status Take(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  const TensorSpec& x = *item.inputs[0].spec;
  const View& indices = item.inputs[1];
  const int64_t length = x.shape[*AxisOf(*launch.attributes, x)];
  return WithWidth(ElementBytes(indices.spec->dtype), [&]<typename Index>(Index) {
    const bool is_signed = KindOf(indices.spec->dtype) == DTypeKind::kSigned;
    LINALGD_RETURN_IF_ERROR((is_signed ? CheckIndices<std::make_signed_t<Index>>
                                       : CheckIndices<Index>)(indices, length, executor));
    const int64_t elements = item.outputs[0].spec->elements();
    if (elements == 0) return absl::OkStatus();
    const AxisSplit split = SplitAtAxis(*launch.attributes, x);
    const auto copy = WithWidth(ElementBytes(x.dtype),
                                []<typename Bits>(Bits) { return &CopyRuns<Bits, Index>; });
    executor.ForEachRange(elements, ElementBytes(x.dtype),
                          [&](int64_t first, int64_t count) { copy(item, split, first, count); });
    return absl::OkStatus();
  });
}

// A complex number has its real part in its low bits.
uint64_t BitsOfOne(DType dtype) {
  if (KindOf(dtype) == DTypeKind::kComplex)
    return BitsOfOne(dtype == DType::kComplex32 ? DType::kFloat16 : DType::kFloat32);
  if (!IsFloat(dtype)) return 1;
  const FloatFormat& format = FormatOf(dtype);
  if (format.bits >= 16) return format.Nearest(1);
  uint64_t code = 0;
  while (format.ValueOf(code) != 1) ++code;
  return code;
}

absl::Status Eye(const Launch& /*launch*/, const LaunchItem& item, const Executor& executor) {
  const View& eye = item.outputs[0];
  const int64_t n = eye.spec->shape[0];
  const uint64_t one = BitsOfOne(eye.spec->dtype);
  WithWidth(ElementBytes(eye.spec->dtype), [&]<typename Bits>(Bits) {
    executor.ForEachRange(n, n * sizeof(Bits), [&](int64_t first, int64_t count) {
      std::fill_n(eye.as<Bits>() + first * n, count * n, 0);
      for (int64_t i = first; i < first + count; ++i) eye.as<Bits>()[i * (n + 1)] = one;
    });
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> GatheringKernels() {
  return {{"take", EachItem<Take>}, {"eye", EachItem<Eye>}};
}

}  // namespace linalgd::cpu
