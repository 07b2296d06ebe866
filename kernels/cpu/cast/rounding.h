// The one rounding behind every cast. A magnitude is measured in steps of the target, and it goes
// up a step if the fraction left over passes a threshold. Modes and formats are data to it.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "core/float_format.h"
#include "kernels/ops/cast/cast.h"

namespace linalgd::cpu {

struct Thresholds {
  explicit Thresholds(Rounding rounding);

  bool by_sign;    // Else by parity.
  double usual;    // For a positive value, or one whose inner neighbour is even.
  double special;  // For a negative value, or one whose inner neighbour is odd.
};

// What rounding to one float format needs. Immutable.
struct FloatTarget {
  explicit FloatTarget(const Cast& cast);

  const FloatFormat& format;
  Thresholds thresholds;
  double ceiling;  // The power of two above the largest value.
  // The highest rank for a positive value, a negative one, and an infinity.
  std::array<double, 3> limits;
  // Only if the format is tapered. For each exponent from the least up, the steps in 1, and the
  // rank that 0 steps would have.
  std::vector<double> scales;
  std::vector<double> bases;
  std::vector<uint64_t> codes;  // By rank.
};

// Both work on whole vectors, so the arrays must be initialised up to a multiple of this.
inline constexpr int64_t kRoundingLanes = 8;

void RoundToIntegers(const Thresholds& thresholds, double* values, int64_t count);
// To any float but float64.
void RoundToCodes(const FloatTarget& target, const double* values, uint64_t* codes, int64_t count);

}  // namespace linalgd::cpu
