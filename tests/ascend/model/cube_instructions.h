// The PTO instructions of the cube cores. A tile's valid part is kept dense, so that a consumer
// with another idea of its shape reads garbage, as it would from real fragments.
#pragma once

#include <algorithm>

#include "tests/ascend/model/intrinsics.h"
#include "tests/ascend/model/tile.h"

namespace pto {

template <typename To, typename From>
void TMOV(To& to, From& from) {
  using namespace linalgd::model;
  static_assert(From::Loc == TileType::Mat &&
                (To::Loc == TileType::Left || To::Loc == TileType::Right));
  static_assert(To::Rows == From::Rows && To::Cols == From::Cols);
  Require(to.GetValidRow() == from.GetValidRow() && to.GetValidCol() == from.GetValidCol(),
          "a move's shapes differ");
  Require(To::Loc != TileType::Left || !From::isRowMajor || to.k_aligned() == true,
          "a transposing move pads k to 16, which the multiplier is not told");
  Core::Current().Issue(kMove);
  const float* values = from.Whole(Access::kRead);
  std::copy_n(values, to.GetValidRow() * to.GetValidCol(), to.Whole(Access::kWrite));
}

namespace detail {

template <typename Sums, typename Left, typename Right>
void Multiply(Sums& sums, Left& left, Right& right, bool accumulate) {
  using namespace linalgd::model;
  static_assert(Sums::Loc == TileType::Acc && Left::Loc == TileType::Left &&
                Right::Loc == TileType::Right);
  const int m = left.GetValidRow();
  const int k = left.GetValidCol();
  const int n = right.GetValidCol();
  Require(right.GetValidRow() == left.GetValidCol() && sums.GetValidRow() == left.GetValidRow() &&
              sums.GetValidCol() == right.GetValidCol(),
          "a product's shapes differ");
  Require(left.k_aligned().has_value() && right.k_aligned().has_value(),
          "PTO leaves the alignment of k uninitialised");
  Core& core = Core::Current();
  Require((core.modes().control & Modes::kHf32) == 0, "HF32 may still be on");
  core.Issue(kCube);
  core.counters().multiply_adds += int64_t{m} * k * n;
  const float* a = left.Whole(Access::kRead);
  const float* b = right.Whole(Access::kRead);
  float* c = sums.Whole(Access::kWrite);
  if (!accumulate) std::fill_n(c, m * n, 0.0F);
  MultiplyAdd(c, a, b, m, k, n);
}

}  // namespace detail

template <typename Sums, typename Left, typename Right>
void TMATMUL(Sums& sums, Left& left, Right& right) {
  detail::Multiply(sums, left, right, false);
}

template <typename Sums, typename Left, typename Right>
void TMATMUL_ACC(Sums& sums, Sums& earlier, Left& left, Right& right) {
  linalgd::model::Require(sums.address() == earlier.address(), "a product accumulates in place");
  detail::Multiply(sums, left, right, true);
}

}  // namespace pto
