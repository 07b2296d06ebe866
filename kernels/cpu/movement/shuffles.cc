#include "kernels/cpu/movement/shuffles.h"

#include <algorithm>

#include "core/strided.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/movement/shuffles.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep
#include "kernels/cpu/runtime/simd-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

template <typename T>
void ZipRun(bool apart, T* a, T* b, T* both, int64_t count) {
  const hn::ScalableTag<T> d;
  int64_t i = 0;
  for (; i + kLanes<T> <= count; i += kLanes<T>) {
    if (apart) {
      Vector<T> even;
      Vector<T> odd;
      hn::LoadInterleaved2(d, both + 2 * i, even, odd);
      hn::StoreU(even, d, a + i);
      hn::StoreU(odd, d, b + i);
    } else {
      hn::StoreInterleaved2(hn::LoadU(d, a + i), hn::LoadU(d, b + i), d, both + 2 * i);
    }
  }
  for (; i < count; ++i) {
    apart ? a[i] = both[2 * i] : both[2 * i] = a[i];
    apart ? b[i] = both[2 * i + 1] : both[2 * i + 1] = b[i];
  }
}

template <typename T>
void ZipRows(const Zipper& zipper, int64_t first, int64_t count) {
  const int64_t length = zipper.length;
  for (int64_t row = first / length * length; row < first + count; row += length) {
    const auto at = [&](std::byte* tensor) { return reinterpret_cast<T*>(tensor) + row; };
    T* const a = at(zipper.sides[0]);
    T* const b = at(zipper.sides[1]);
    T* const front = at(zipper.halves[0]);
    T* const back = at(zipper.halves[1]);
    const int64_t end = std::min(length, first + count - row);
    int64_t k = std::max<int64_t>(0, first - row);
    if (const int64_t stop = std::min(end, length / 2); k < stop) {
      ZipRun(zipper.apart, a + k, b + k, front + 2 * k, stop - k);
      k = stop;
    }
    if (k < end && 2 * k < length) {  // In a row of odd length, one pair straddles the halves.
      zipper.apart ? a[k] = front[2 * k] : front[2 * k] = a[k];
      zipper.apart ? b[k] = back[0] : back[0] = b[k];
      ++k;
    }
    if (k < end) ZipRun(zipper.apart, a + k, b + k, back + (2 * k - length), end - k);
  }
}

template <typename T>
void SelectElements(const uint8_t* mask, const T* yes, const T* no, T* HWY_RESTRICT to,
                    int64_t count) {
  // The compiler vectorises this; Highway 1.0 cannot widen bytes to 64 bits.
  for (int64_t i = 0; i < count; ++i) {
    const T chosen = yes[i];
    const T other = no[i];
    to[i] = mask[i] != 0 ? chosen : other;
  }
}

}  // namespace

void ZipAnyWidth(const Zipper& zipper, int64_t first, int64_t count) {
  WithWidth(zipper.width, []<typename T>(T) { return &ZipRows<T>; })(zipper, first, count);
}

void StreamBytes(const std::byte* from, std::byte* to, int64_t size) {
  const hn::ScalableTag<uint8_t> d;
  constexpr int64_t kVector = kLanes<uint8_t>;
  int64_t at = std::min<int64_t>(size, -reinterpret_cast<uintptr_t>(to) % kVector);
  std::copy_n(from, at, to);
  for (; at + kVector <= size; at += kVector) {
    hn::Stream(hn::LoadU(d, As<uint8_t>(from + at)), d, As<uint8_t>(to + at));
  }
  std::copy_n(from + at, size - at, to + at);
}

void SelectAnyWidth(int width, const std::byte* mask, const std::byte* yes, const std::byte* no,
                    std::byte* to, int64_t count) {
  WithWidth(width, [&]<typename T>(T) {
    SelectElements(As<uint8_t>(mask), As<T>(yes), As<T>(no), As<T>(to), count);
  });
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(ZipAnyWidth);
HWY_EXPORT(StreamBytes);
HWY_EXPORT(SelectAnyWidth);

void StreamCopy(const std::byte* from, std::byte* to, int64_t size) {
  LINALGD_DISPATCH(StreamBytes)(from, to, size);
}

void Zip(const Zipper& zipper, int64_t first, int64_t count) {
  LINALGD_DISPATCH(ZipAnyWidth)(zipper, first, count);
}

void Select(int width, const std::byte* mask, const std::byte* yes, const std::byte* no,
            std::byte* to, int64_t count) {
  LINALGD_DISPATCH(SelectAnyWidth)(width, mask, yes, no, to, count);
}

}  // namespace linalgd::cpu
#endif
