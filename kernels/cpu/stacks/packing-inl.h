// Moves small matrices between their own memory and an array of vectors, whose lanes are the
// matrices. The vectors of that array are called slots.
#if defined(LINALGD_PACKING_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_PACKING_INL_H_
#undef LINALGD_PACKING_INL_H_
#else
#define LINALGD_PACKING_INL_H_
#endif

#include <algorithm>
#include <array>

#include "kernels/cpu/runtime/simd-inl.h"
#include "kernels/cpu/stacks/problems.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

// A matrix in slots has this pitch, which is odd so that a column spreads over the cache's sets.
constexpr int64_t PitchOf(int64_t columns) { return columns | 1; }

// Slot 0 is no element's: packing drops unwanted elements there, and unpacking finds zeros there.
// On Arm, std::array's constructor is built for another target than a vector's, and cannot call it.
template <typename T>
using Slots = Vector<T>[1 + kMaxSmallOrder * PitchOf(kMaxSmallOrder)];

// Where one operand of each lane's problem is.
template <typename T>
struct Addresses {
  // Lanes past the last problem repeat it.
  Addresses(Problems problems, size_t first, decltype(Problem::inputs) Problem::* side,
            size_t operand) {
    for (size_t lane = 0; lane < kLanes<T>; ++lane) {
      of[lane] = As<T>((problems[std::min(first + lane, problems.size() - 1)].*side)[operand]);
    }
  }

  std::array<T*, kLanes<T>> of;
};

// Says which slot each element of an operand belongs in, and moves them 128 bits at a time.
template <typename T>
class Packing {
 public:
  explicit Packing(int64_t elements) : elements_(elements) {
    std::fill_n(slots_.begin(), elements, 0);
  }

  // `position` counts from slot 1.
  void Place(int64_t element, int64_t position) { slots_[element] = position + 1; }
  void PlaceAll(int64_t rows, int64_t columns, int64_t row_step, int64_t column_step) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) Place(i * columns + j, i * row_step + j * column_step);
    }
  }

  HWY_NOINLINE void Pack(Problems problems, size_t first, size_t input, Slots<T>& to) const {
    const Addresses<T> from(problems, first, &Problem::inputs, input);
    if (elements_ < kBlock) {
      for (int64_t at = 0; at < elements_; ++at) {
        for (int64_t lane = 0; lane < kLanes<T>; ++lane)
          reinterpret_cast<T*>(&to[slots_[at]])[lane] = from.of[lane][at];
      }
      return;
    }
    for (int64_t next = 0; next < elements_; next += kBlock) {
      const int64_t at = std::min(next, elements_ - kBlock);
      PrefetchNext</*kToWrite=*/false>(from, next);
      if (IsUnwanted(at)) continue;
      Vector<T> block[kBlock];
      LINALGD_UNROLL for (int r = 0; r < kBlock; ++r) block[r] = Gather(kD, &from.of[r], at);
      TransposeBlocks(block);
      LINALGD_UNROLL for (int c = 0; c < kBlock; ++c) to[slots_[at + c]] = block[c];
    }
  }

  HWY_NOINLINE void Unpack(Slots<T>& from, Problems problems, size_t first) const {
    const Addresses<T> to(problems, first, &Problem::outputs, 0);
    from[0] = hn::Zero(kD);
    if (elements_ < kBlock) {
      for (int64_t at = 0; at < elements_; ++at) {
        for (int64_t lane = 0; lane < kLanes<T>; ++lane)
          to.of[lane][at] = reinterpret_cast<const T*>(&from[slots_[at]])[lane];
      }
      return;
    }
    for (int64_t next = 0; next < elements_; next += kBlock) {
      const int64_t at = std::min(next, elements_ - kBlock);
      PrefetchNext</*kToWrite=*/true>(to, next);
      Vector<T> block[kBlock];
      LINALGD_UNROLL for (int c = 0; c < kBlock; ++c) block[c] = from[slots_[at + c]];
      TransposeBlocks(block);
      LINALGD_UNROLL for (int r = 0; r < kBlock; ++r) Scatter(kD, block[r], &to.of[r], at);
    }
  }

 private:
  static constexpr hn::ScalableTag<T> kD{};
  static constexpr int64_t kBlock = std::min<int64_t>(kLanes<T>, 16 / sizeof(T));

  // The lanes' streams are too short for the processor to follow. So while these matrices move, the
  // ones after them in a stack are fetched, in the order of memory.
  template <bool kToWrite>
  HWY_INLINE void PrefetchNext(const Addresses<T>& these, int64_t at) const {
    const T* const next = these.of.back() + elements_ + at * kLanes<T>;
    LINALGD_UNROLL for (int64_t i = 0; i < kBlock * kLanes<T>; i += 64 / sizeof(T))
        __builtin_prefetch(next + i, kToWrite ? 1 : 0, /*locality=*/2);
  }

  HWY_INLINE bool IsUnwanted(int64_t at) const {
    int any = 0;
    LINALGD_UNROLL for (int c = 0; c < kBlock; ++c) any |= slots_[at + c];
    return any == 0;
  }

  // Each 128-bit block comes from the problem of its first lane.
  template <class D>
  static HWY_INLINE hn::Vec<D> Gather(D d, T* const* from, int64_t at) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (sizeof(hn::Vec<D>) > 16) {
      const hn::Half<D> half;
      return hn::Combine(d, Gather(half, from + hn::MaxLanes(half), at), Gather(half, from, at));
    } else
#endif
      return hn::LoadU(d, *from + at);
  }

  template <class D>
  static HWY_INLINE void Scatter(D d, hn::Vec<D> v, T* const* to, int64_t at) {
#if HWY_TARGET != HWY_SCALAR
    if constexpr (sizeof(v) > 16) {
      const hn::Half<D> half;
      Scatter(half, hn::LowerHalf(half, v), to, at);
      Scatter(half, hn::UpperHalf(half, v), to + hn::MaxLanes(half), at);
    } else
#endif
      hn::StoreU(v, d, *to + at);
  }

  // Transposes the squares that the vectors' 128-bit blocks make.
  static HWY_INLINE void TransposeBlocks([[maybe_unused]] Vector<T>* v) {
#if HWY_TARGET != HWY_SCALAR
    LINALGD_UNROLL for (int size = 1; size < kBlock; size *= 2) {
      Vector<T> mixed[kBlock];
      LINALGD_UNROLL for (int i = 0; i < kBlock / 2; ++i) {
        mixed[2 * i] = hn::InterleaveLower(kD, v[i], v[i + kBlock / 2]);
        mixed[2 * i + 1] = hn::InterleaveUpper(kD, v[i], v[i + kBlock / 2]);
      }
      LINALGD_UNROLL for (int i = 0; i < kBlock; ++i) v[i] = mixed[i];
    }
#endif
  }

  const int64_t elements_;
  std::array<uint16_t, kMaxSmallOrder * kMaxSmallOrder> slots_;
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
