// Searches short rows four at a time, since reducing one row's lanes costs more than reading it.

#if defined(LINALGD_EXTREME_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_EXTREME_ROWS_INL_H_
#undef LINALGD_EXTREME_ROWS_INL_H_
#else
#define LINALGD_EXTREME_ROWS_INL_H_
#endif

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/cpu/search/arg_extreme_keys-inl.h"
#include "kernels/cpu/search/arg_extreme_scan.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

inline constexpr int64_t kMaxTinyRow = 12;
// Past this, the second look at every element costs more than a wide row's second look at a block.
inline constexpr int64_t kMaxNativeRowBytes = 2048;

template <class D>
HWY_INLINE void LeastOfFour(D d, const hn::Vec<D>* rows, hn::TFromD<D>* least) {
  ReduceFour(
      d, rows, [](auto a, auto b) HWY_ATTR { return hn::Min(a, b); },
      [&](auto block, auto results, int r) HWY_ATTR { hn::StoreU(results, block, least + r); });
}

// For keys of up to 16 bits, which leave room in 32 for their place, so that one minimum finds
// both. Returns how many rows it has searched; a few may be left.
template <class Keys, typename K>
HWY_NOINLINE int64_t SearchTinyRows(const Keys keys, const K* data, int64_t rows, int64_t length,
                                    int64_t* positions) {
  static_assert(kMaxSearches * kMaxTinyRow <= 1 << 16);
  const hn::CappedTag<int32_t, 4> d;
  constexpr int64_t kWidth = hn::MaxLanes(d);
  std::array<int32_t, kMaxSearches * kMaxTinyRow + kWidth> ranks;
  rows -= rows % 4;
  ForEachVector<int32_t>(rows * length, [&]<class Wide>(Wide wide, int64_t i) HWY_ATTR {
    const hn::Rebind<K, Wide> narrow;
    const auto high =
        hn::ShiftLeft<16>(hn::PromoteTo(wide, keys.Of(narrow, hn::LoadU(narrow, data + i))));
    hn::StoreU(hn::Add(high, hn::Add(hn::Iota(wide, 0), hn::Set(wide, static_cast<int32_t>(i)))),
               wide, &ranks[i]);
  });
  std::fill_n(&ranks[rows * length], kWidth, 0);

  // A row's vectors overlap so as to end with it. If it is shorter than one, the rest is masked
  // off.
  const auto floor = hn::IfThenElse(hn::FirstN(d, length), hn::Set(d, kLeast<int32_t>),
                                    hn::Set(d, kMost<int32_t>));
  const int64_t last = std::max<int64_t>(0, length - kWidth);
  std::array<int32_t, kMaxSearches> winners;
  for (int64_t row = 0; row < rows; row += 4) {
    const int32_t* const top = &ranks[row * length];
    hn::Vec<decltype(d)> least[4];
    LINALGD_UNROLL for (int r = 0; r < 4; ++r) least[r] =
        hn::Max(floor, hn::LoadU(d, top + r * length + last));
    for (int64_t i = 0; i < last; i += kWidth) {
      LINALGD_UNROLL for (int r = 0; r < 4; ++r) least[r] =
          hn::Min(least[r], hn::LoadU(d, top + r * length + i));
    }
    LeastOfFour(d, least, &winners[row]);
  }
  ForEachVector<int64_t>(rows, [&]<class Wide>(Wide wide, int64_t row) HWY_ATTR {
    const hn::Rebind<int32_t, Wide> half;
    const auto starts = hn::Mul(hn::Iota(half, 0), hn::Set(half, static_cast<int32_t>(length)));
    const auto places = hn::And(hn::LoadU(half, &winners[row]), hn::Set(half, 0xFFFF));
    const auto first = hn::Set(half, static_cast<int32_t>(row * length));
    hn::StoreU(hn::PromoteTo(wide, hn::Sub(hn::Sub(places, first), starts)), wide, positions + row);
  });
  return rows;
}

// Searches rows of a vector or more with the processor's own comparison of floats. It first finds
// every row's extreme and then every position, so that no step waits for the one before.
template <typename K, typename F = typename FloatKeys<K>::Native>
class NativeRows {
 public:
  static constexpr int64_t kRows = 16;  // At most 32 KiB, so that the second look hits L1.

  NativeRows(const FloatKeys<K>& keys, int64_t length)
      : flip_(hn::BitCast(kD, hn::Set(hn::ScalableTag<K>(), keys.flip))), length_(length) {}

  // For kRows rows. False if they may have a NaN.
  HWY_INLINE bool Search(const K* bits, int64_t* positions) const {
    const F* const data = reinterpret_cast<const F*>(bits);
    F least[kRows];
    Vector<F> sum = hn::Zero(kD);
    for (int64_t row = 0; row < kRows; row += 4)
      sum = hn::Add(sum, FindLeast(data + row * length_, least + row));
    if (!hn::AllFalse(kD, hn::IsNaN(sum))) return false;
    F places[kRows];
    for (int64_t row = 0; row < kRows; row += 4)
      FindPlaces(data + row * length_, least + row, places + row);
    for (int64_t row = 0; row < kRows; ++row) positions[row] = static_cast<int64_t>(places[row]);
    return true;
  }

 private:
  static constexpr hn::ScalableTag<F> kD{};

  // The last vector overlaps, so as to end with the row.
  int64_t last() const { return length_ - kLanes<F>; }

  // Returns a sum of the elements, which shows any NaN among them.
  HWY_INLINE Vector<F> FindLeast(const F* top, F* found) const {
    Vector<F> least[4];
    Vector<F> sums[4];
    LINALGD_UNROLL for (int r = 0; r < 4; ++r) sums[r] = least[r] =
        hn::Xor(hn::LoadU(kD, top + r * length_ + last()), flip_);
    for (int64_t i = 0; i < last(); i += kLanes<F>) {
      LINALGD_UNROLL for (int r = 0; r < 4; ++r) {
        const Vector<F> values = hn::Xor(hn::LoadU(kD, top + r * length_ + i), flip_);
        least[r] = hn::Min(least[r], values);
        sums[r] = hn::Add(sums[r], values);
      }
    }
    LeastOfFour(kD, least, found);
    return hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
  }

  // From the end, so that each lane keeps its first match. Memory is idle, so it asks for more
  // rows.
  HWY_INLINE void FindPlaces(const F* top, const F* least, F* found) const {
    Vector<F> wanted[4];
    Vector<F> firsts[4];
    LINALGD_UNROLL for (int r = 0; r < 4; ++r) {
      wanted[r] = hn::Xor(hn::Set(kD, least[r]), flip_);
      firsts[r] = hn::Set(kD, kMaxNativeRowBytes);
    }
    const F* ahead = top + kRows * length_;
    const auto look = [&](int64_t i, Vector<F> places) HWY_ATTR {
      LINALGD_UNROLL for (int r = 0; r < 4; ++r) {
        if (r % 2 == 0) __builtin_prefetch(std::exchange(ahead, ahead + 2 * kLanes<F>));
        firsts[r] = hn::IfThenElse(hn::Eq(hn::LoadU(kD, top + r * length_ + i), wanted[r]), places,
                                   firsts[r]);
      }
    };
    Vector<F> places = last_places_;
    for (int64_t i = last(); i > 0;
         i -= kLanes<F>, places = hn::Sub(places, hn::Set(kD, kLanes<F>)))
      look(i, places);
    look(0, first_places_);
    LeastOfFour(kD, firsts, found);
  }

  const Vector<F> flip_;
  const int64_t length_;
  const Vector<F> first_places_ = hn::Iota(kD, 0);
  const Vector<F> last_places_ = hn::Iota(kD, last());
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
