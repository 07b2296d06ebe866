// Each of the six counts is the number of ones in some mask made from the word.

#include "kernels/ops/bits/bits.h"

#include "core/strided.h"
#include "kernels/cpu/kernels.h"

#ifndef LINALGD_BITS_ONCE_
#define LINALGD_BITS_ONCE_
namespace linalgd::cpu {
enum class BitCount : uint8_t { kOnes, kZeros, kLeadingZeros, kSignRun, kFirstOne, kFirstZero };
}  // namespace linalgd::cpu
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/bits/bits.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

template <class V>
HWY_INLINE V AboveHighestOne(V x) {
  LINALGD_UNROLL for (size_t shift = 1; shift < 8 * sizeof(hn::TFromV<V>); shift *= 2) {
    x = hn::Or(x, hn::ShiftRightSame(x, static_cast<int>(shift)));
  }
  return hn::Not(x);
}

template <class D, class V>
HWY_INLINE V CountOf(BitCount count, D d, V x) {
  const V one = hn::Set(d, 1);
  if (count == BitCount::kZeros || count == BitCount::kFirstZero) x = hn::Not(x);
  // Each bit then says whether the one below it differs.
  if (count == BitCount::kSignRun) x = hn::AndNot(one, hn::Xor(x, hn::Add(x, x)));
  V mask = x;
  if (count == BitCount::kLeadingZeros || count == BitCount::kSignRun) mask = AboveHighestOne(x);
  if (count >= BitCount::kFirstOne) mask = hn::AndNot(x, hn::Sub(x, one));
  const V ones = hn::PopulationCount(mask);
  return count < BitCount::kSignRun ? ones
                                    : hn::Or(ones, hn::VecFromMask(d, hn::Eq(x, hn::Zero(d))));
}

template <typename T>
void CountWords(BitCount count, const std::byte* from, std::byte* to, int64_t size) {
  ForEachVector<T>(size, [=](auto d, int64_t i) HWY_ATTR {
    const hn::Rebind<uint8_t, decltype(d)> bytes;
    const auto counts = CountOf(count, d, hn::LoadU(d, As<T>(from) + i));
    if constexpr (sizeof(T) == 1) {
      hn::StoreU(counts, bytes, As<uint8_t>(to) + i);
    } else {
      hn::StoreU(hn::TruncateTo(bytes, counts), bytes, As<uint8_t>(to) + i);
    }
  });
}

}  // namespace

void CountAnyWidth(BitCount count, int width, const std::byte* from, std::byte* to, int64_t size) {
  WithWidth(width, []<typename T>(T) { return &CountWords<T>; })(count, from, to, size);
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {
namespace {

template <typename T>
absl::Status FindMagics(const LaunchItem& item, const Executor& executor) {
  const T* divisors = item.inputs[0].as<T>();
  const int64_t total = item.inputs[0].spec->elements();
  LINALGD_RETURN_IF_ERROR(
      executor.CheckEachRange(total, sizeof(T), [&](int64_t first, int64_t count) {
        for (int64_t i = first; i < first + count; ++i)
          LINALGD_RETURN_IF_ERROR(CheckMagicDivisor(divisors[i], 8 * sizeof(T), i));
        return absl::OkStatus();
      }));
  executor.ForEachRange(total, 3 * sizeof(T), [&](int64_t first, int64_t count) {
    for (int64_t i = first; i < first + count; ++i) {
      const DivisionMagic<T> found(divisors[i]);
      item.outputs[0].as<T>()[i] = found.magic;
      item.outputs[1].as<T>()[i] = found.shift;
    }
  });
  return absl::OkStatus();
}

absl::Status FindDivisionMagic(const Launch& /*launch*/, const LaunchItem& item,
                               const Executor& executor) {
  const bool narrow = item.inputs[0].spec->dtype == DType::kUint32;
  return (narrow ? FindMagics<uint32_t> : FindMagics<uint64_t>)(item, executor);
}

HWY_EXPORT(CountAnyWidth);

template <BitCount kCount>
absl::Status CountBits(const Launch& /*launch*/, const LaunchItem& item, const Executor& executor) {
  const View& x = item.inputs[0];
  const int width = ElementBytes(x.spec->dtype);
  executor.ForEachRange(x.spec->elements(), width, [&](int64_t first, int64_t size) {
    LINALGD_DISPATCH(CountAnyWidth)(kCount, width, x.data + first * width,
                                    item.outputs[0].data + first, size);
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> BitKernels() {
  using enum BitCount;
  return {{"count_ones", EachItem<CountBits<kOnes>>},
          {"count_zeros", EachItem<CountBits<kZeros>>},
          {"leading_zeros", EachItem<CountBits<kLeadingZeros>>},
          {"sign_run", EachItem<CountBits<kSignRun>>},
          {"first_one", EachItem<CountBits<kFirstOne>>},
          {"first_zero", EachItem<CountBits<kFirstZero>>},
          {"division_magic", EachItem<FindDivisionMagic>}};
}

}  // namespace linalgd::cpu
#endif
