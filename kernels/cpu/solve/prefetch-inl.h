// Fetches the part of the matrix that comes next, while the arithmetic works on the part before.

#if defined(LINALGD_SUBSTITUTION_PREFETCH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef LINALGD_SUBSTITUTION_PREFETCH_INL_H_
#undef LINALGD_SUBSTITUTION_PREFETCH_INL_H_
#else
#define LINALGD_SUBSTITUTION_PREFETCH_INL_H_
#endif

#include <utility>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/solve/order-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linalgd::cpu::HWY_NAMESPACE {

HWY_INLINE void Prefetch(const void* address) {
  constexpr int kIntoL2 = 2;
  __builtin_prefetch(address, 0, kIntoL2);
}

// Memory to ask for, `pace` elements further with each step of a tile. Asking in bursts would
// stall.
template <typename T>
struct Ahead {
  const T* at;
  int64_t pace;

  HWY_INLINE void Step() { Prefetch(std::exchange(at, at + pace)); }
};

// Part of the matrix, in positions.
struct Patch {
  Range lines{};
  Range along{};
};

// Shares out the fetching of a patch among the tiles of the one before, a line after another, so
// that memory is read in long runs, at an even pace, and behind the arithmetic.
template <class Matrix, typename T = typename Matrix::Element>
class Prefetcher {
 public:
  // There are `tiles` calls of Next, for `steps` steps each.
  Prefetcher(const Matrix& matrix, Patch patch, int64_t tiles, int64_t steps)
      : matrix_(matrix),
        lines_(patch.lines),
        along_(matrix.Indices(patch.along)),
        pace_(DivideUp(along_.size(),
                       steps * std::max<int64_t>(1, tiles / std::max<int64_t>(1, lines_.size())))),
        share_(pace_ * steps) {}

  HWY_INLINE Ahead<T> Next() {
    if (next_ >= along_.end) {
      if (lines_.size() == 0) return {line_, 0};
      line_ = matrix_.Line(lines_.begin++);
      next_ = along_.begin;
    }
    return {line_ + std::exchange(next_, next_ + share_), pace_};
  }

 private:
  const Matrix& matrix_;
  Range lines_;
  const Range along_;
  const int64_t pace_;
  const int64_t share_;
  const T* line_ = matrix_.Line(0);
  int64_t next_ = along_.end;
};

}  // namespace linalgd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
