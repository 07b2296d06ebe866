#include "kernels/cpu/search/arg_extreme_scan.h"

#include <algorithm>
#include <array>
#include <bit>

#include "absl/numeric/int128.h"
#include "core/float_format.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/search/arg_extreme_scan.cc"
#include "hwy/foreach_target.h"  // IWYU pragma: keep

#include "kernels/cpu/search/arg_extreme_keys-inl.h"
#include "kernels/cpu/search/arg_extreme_rows-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {
namespace {

// The least lane, in every lane.
template <typename K>
HWY_INLINE Vector<K> Least(Vector<K> keys) {
  const hn::ScalableTag<K> d;
  if constexpr (kLanes<K> == 1) {
    return keys;
  } else if constexpr (sizeof(K) == 1) {
    // Highway 1.0 cannot reduce bytes, but the high byte of a pair decides the pair's order.
    const hn::ScalableTag<std::conditional_t<sizeof(K) == 1, int16_t, K>> pairs;
    const auto both = hn::BitCast(pairs, keys);
    const auto least = hn::MinOfLanes(pairs, hn::Min(both, hn::ShiftLeft<8>(both)));
    return hn::Set(d, static_cast<K>(hn::GetLane(least) >> 8));
  } else {
    return hn::MinOfLanes(d, keys);
  }
}

template <typename K>
HWY_INLINE uint64_t EqualLanes(Vector<K> a, Vector<K> b) {
  uint64_t bits = 0;
  hn::StoreMaskBits(hn::ScalableTag<K>(), hn::Eq(a, b), reinterpret_cast<uint8_t*>(&bits));
  // GCC 12 to 14 would take the mask for a 64-bit value, spill it narrow and reload it wide, with
  // stale stack in its upper bits (GCC bug 117159). This makes them widen it in a register.
  if constexpr (HWY_TARGET == HWY_AVX3) asm("" : "+r"(bits));
  return bits;
}

template <typename K, class Keys>
class Scanner {
 public:
  explicit Scanner(Keys keys) : keys_(keys) {}

  void Run(const Scan& scan, int64_t* positions) const {
    const K* data = reinterpret_cast<const K*>(scan.data);
    if (scan.stride > 1) return Columns(data, scan, positions);
    const int64_t length = scan.length;
    if (length == 1) return static_cast<void>(std::fill_n(positions, scan.count, 0));
    int64_t row = 0;
    if constexpr (sizeof(K) <= 2) {
      if (length <= kMaxTinyRow) row = SearchTinyRows(keys_, data, scan.count, length, positions);
    }
    if constexpr (!std::is_void_v<typename Keys::Native>) {
      constexpr int64_t kRows = NativeRows<K>::kRows;
      if (length >= kWidth && length * int64_t{sizeof(K)} <= kMaxNativeRowBytes) {
        const NativeRows<K> native(keys_, length);
        for (; row + kRows <= scan.count; row += kRows) {
          const K* const top = data + row * length;
          if (!native.Search(top, positions + row)) Rows(top, kRows, length, positions + row);
        }
      }
    }
    Rows(data + row * length, scan.count - row, length, positions + row);
  }

 private:
  static constexpr int64_t kWidth = kLanes<K>;
  // A wide row keeps only each block's least key, then reads the best block again.
  static constexpr int64_t kWideBlock = 16 * kWidth;
  // Far enough ahead that memory keeps coming while a row's best block is read again.
  static constexpr int64_t kAhead = 2048 / sizeof(K);

  // A position within this many steps fits a lane of any width.
  static constexpr int64_t kColumnSteps = 128;

  template <class D = hn::ScalableTag<K>>
  HWY_INLINE hn::Vec<D> Load(const K* from, D d = D()) const {
    return keys_.Of(d, hn::LoadU(d, from));
  }

  // One row after another.
  HWY_NOINLINE void Rows(const K* data, int64_t rows, int64_t length, int64_t* positions) const {
    if (length <= kWidth) return RowsWithinAVector(data, rows, length, positions);
    if (length <= std::min<int64_t>(128, 8 * kWidth)) {
      if (length <= 2 * kWidth) return NarrowRows<2>(data, rows, length, positions);
      if (length <= 4 * kWidth) return NarrowRows<4>(data, rows, length, positions);
      return NarrowRows<8>(data, rows, length, positions);
    }
    for (int64_t row = 0; row < rows; ++row, data += length) {
      positions[row] = length >= kWideBlock ? WideRow<kWideBlock>(data, length)
                                            : WideRow<2 * kWidth>(data, length);
    }
  }

  int64_t OneByOne(const K* data, int64_t length, int64_t stride) const {
    const hn::CappedTag<K, 1> one;
    K best = kMost<K>;
    int64_t position = 0;
    for (int64_t i = 0; i < length; ++i) {
      const K key = hn::GetLane(Load(data + i * stride, one));
      position = key < best ? i : position;
      best = std::min(best, key);
    }
    return position;
  }

  // Narrow rows have no branch that depends on the data, so the processor overlaps many of them.
  // These load on into the next row and mask it off, which the last few rows cannot do.
  void RowsWithinAVector(const K* data, int64_t rows, int64_t length, int64_t* positions) const {
    const hn::ScalableTag<K> d;
    const auto inside = hn::FirstN(d, length);
    int64_t row = 0;
    for (; row * length + kWidth <= rows * length; ++row) {
      const auto keys = hn::IfThenElse(inside, Load(data + row * length), hn::Set(d, kMost<K>));
      positions[row] = std::countr_zero(EqualLanes<K>(keys, Least<K>(keys)));
    }
    for (; row < rows; ++row) positions[row] = OneByOne(data + row * length, length, 1);
  }

  // The later vectors overlap, so as to end with the row.
  template <int kVectors>
  void NarrowRows(const K* data, int64_t rows, int64_t length, int64_t* positions) const {
    for (int64_t row = 0; row < rows; ++row, data += length) {
      Vector<K> keys[kVectors];
      Vector<K> least = keys[0] = Load(data);
      LINALGD_UNROLL for (int v = 1; v < kVectors; ++v) {
        keys[v] = Load(data + std::min(v * kWidth, length - kWidth));
        least = hn::Min(least, keys[v]);
      }
      least = Least<K>(least);
      std::conditional_t<(kVectors * kWidth > 64), absl::uint128, uint64_t> matches = 0;
      LINALGD_UNROLL for (int v = 0; v < kVectors; ++v) {
        const auto start = static_cast<int>(std::min(v * kWidth, length - kWidth));
        matches |= decltype(matches){EqualLanes<K>(keys[v], least)} << start;
      }
      const uint64_t low = absl::Uint128Low64(matches);
      positions[row] =
          low != 0 ? std::countr_zero(low) : 64 + std::countr_zero(absl::Uint128High64(matches));
    }
  }

  // The first of a block's elements that is `wanted` once `read` has read it. There must be one.
  template <int64_t kBlock, typename Read>
  static HWY_INLINE int64_t FindInBlock(const K* block, K wanted, const Read& read) {
    constexpr int64_t kWord = std::min<int64_t>(64, kBlock);
    int64_t found = 0;
    LINALGD_UNROLL for (int64_t first = kBlock - kWord; first >= 0; first -= kWord) {
      uint64_t matches = 0;
      LINALGD_UNROLL for (int64_t i = 0; i < kWord; i += kWidth) matches |=
          EqualLanes<K>(read(block + first + i), hn::Set(hn::ScalableTag<K>(), wanted)) << i;
      const int64_t keeps = -static_cast<int64_t>(matches == 0);
      found = (found & keeps) | ((first + std::countr_zero(matches)) & ~keeps);
    }
    return found;
  }

  // No branch depends on where the least element is, so one row's end overlaps the next one's
  // start.
  template <int64_t kBlock>
  HWY_INLINE int64_t WideRow(const K* data, int64_t length) const {
    const hn::ScalableTag<K> d;
    K best = kMost<K>;
    int64_t best_start = 0;
    for (int64_t next = 0; next < length;) {
      // Each lane keeps its least key, and the number of the first block that had it.
      Vector<K> least = hn::Set(d, kMost<K>);
      Vector<K> blocks = hn::Zero(d);
      const int64_t first = next;
      for (K block = 0; block < kMost<int8_t> && next < length; ++block, next += kBlock) {
        const K* const from = data + std::min(next, length - kBlock);
        typename Keys::Tally tally(keys_, hn::LoadU(d, from));
        LINALGD_UNROLL for (int64_t i = 0; i < kBlock; i += 2 * kWidth) {
          __builtin_prefetch(from + i + kAhead);
          tally.Add(hn::LoadU(d, from + i), hn::LoadU(d, from + i + kWidth));
        }
        blocks = hn::IfThenElse(hn::Lt(tally.least(), least), hn::Set(d, block), blocks);
        least = hn::Min(least, tally.least());
      }
      const Vector<K> key = Least<K>(least);
      const K block =
          hn::GetLane(Least<K>(hn::IfThenElse(hn::Eq(least, key), blocks, hn::Set(d, kMost<K>))));
      best_start = hn::GetLane(key) < best ? first + block * kBlock : best_start;
      best = std::min(best, hn::GetLane(key));
    }
    best_start = std::min(best_start, length - kBlock);
    // Comparing bits costs less than making keys.
    if (const std::optional<K> bits = keys_.BitsOf(best)) {
      return best_start + FindInBlock<kBlock>(data + best_start, *bits, [&](const K* at) HWY_ATTR {
               return hn::LoadU(d, at);
             });
    }
    return best_start + FindInBlock<kBlock>(data + best_start, best,
                                            [&](const K* at) HWY_ATTR { return Load(at); });
  }

  // Each lane follows one column.
  void Columns(const K* data, const Scan& scan, int64_t* positions) const {
    if (scan.count < kWidth) {
      for (int64_t c = 0; c < scan.count; ++c) {
        positions[c] = OneByOne(data + c, scan.length, scan.stride);
      }
      return;
    }
    const hn::ScalableTag<K> d;
    std::array<K, kMaxSearches> best;
    std::array<K, kMaxSearches> steps;
    std::fill_n(best.begin(), scan.count, kMost<K>);
    std::fill_n(positions, scan.count, 0);
    for (int64_t first = 0; first < scan.length; first += kColumnSteps) {
      std::fill_n(steps.begin(), scan.count, K{-1});
      for (int64_t i = first; i < std::min(scan.length, first + kColumnSteps); ++i) {
        const Vector<K> step = hn::Set(d, static_cast<K>(i - first));
        for (int64_t c = 0; c < scan.count; c += kWidth) {
          const int64_t at = std::min(c, scan.count - kWidth);
          const Vector<K> keys = Load(data + i * scan.stride + at);
          const Vector<K> before = hn::LoadU(d, &best[at]);
          hn::StoreU(hn::IfThenElse(hn::Lt(keys, before), step, hn::LoadU(d, &steps[at])), d,
                     &steps[at]);
          hn::StoreU(hn::Min(keys, before), d, &best[at]);
        }
      }
      for (int64_t c = 0; c < scan.count; ++c) {
        positions[c] = steps[c] < 0 ? positions[c] : first + steps[c];
      }
    }
  }

  const Keys keys_;
};

template <typename K>
void ScanWidth(const Scan& scan, int64_t* positions) {
  const bool reverse = scan.extreme == Extreme::kMax;
  if constexpr (sizeof(K) > 1) {
    if (KindOf(scan.dtype) == DTypeKind::kFloat) {
      const FloatKeys<K> keys{reverse ? kLeast<K> : K{0},
                              static_cast<K>(FormatOf(scan.dtype).infinity())};
      return Scanner<K, FloatKeys<K>>(keys).Run(scan, positions);
    }
  }
  const K as_signed = KindOf(scan.dtype) == DTypeKind::kUnsigned ? kLeast<K> : K{0};
  const IntegerKeys<K> keys{static_cast<K>(reverse ? ~as_signed : as_signed)};
  Scanner<K, IntegerKeys<K>>(keys).Run(scan, positions);
}

}  // namespace

void ScanAnyWidth(const Scan& scan, int64_t* positions) {
  switch (ElementBytes(scan.dtype)) {
    case 1:
      return ScanWidth<int8_t>(scan, positions);
    case 2:
      return ScanWidth<int16_t>(scan, positions);
    case 4:
      return ScanWidth<int32_t>(scan, positions);
    default:
      return ScanWidth<int64_t>(scan, positions);
  }
}

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linalgd::cpu {

HWY_EXPORT(ScanAnyWidth);

void FindExtremes(const Scan& scan, int64_t* positions) {
  LINALGD_DISPATCH(ScanAnyWidth)(scan, positions);
}

}  // namespace linalgd::cpu
#endif
