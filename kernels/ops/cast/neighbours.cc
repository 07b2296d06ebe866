#include "kernels/ops/cast/neighbours.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/float_format.h"

namespace linalgd {
namespace {

// The magnitude that would follow the largest.
long double Beyond(const FloatFormat& format) {
  const long double largest = format.ValueOf(format.CodeOf(format.largest));
  if (format.is_scale) return 2 * largest;
  const int mantissa_bits =
      format.tapers.empty() ? format.mantissa_bits : format.tapers.front().mantissa_bits;
  return largest + std::ldexp(1.0L, std::ilogb(largest) - mantissa_bits);
}

}  // namespace

Neighbours::Neighbours(long double value, DType target) : value_(value), target_(target) {
  if (!std::isfinite(value)) return;
  const long double magnitude = std::abs(value);
  if (!IsFloat(target)) {
    inner_ = std::floor(magnitude);
    outer_ = inner_ + 1;
    inner_rank_ = static_cast<uint64_t>(inner_ < 0x1p64L ? inner_ : std::fmod(inner_, 0x1p64L));
    return;
  }
  const FloatFormat& format = FormatOf(target);
  const auto at = [&](uint64_t rank) { return format.ValueOf(format.CodeOf(rank)); };
  uint64_t above = format.largest + 1;
  if (format.bits >= 32) {  // The processor's own conversion narrows the search.
    const uint64_t near = format.bits == 32
                              ? std::bit_cast<uint32_t>(static_cast<float>(magnitude))
                              : std::bit_cast<uint64_t>(static_cast<double>(magnitude));
    above = std::min(above, near + 1);
    inner_rank_ = std::max<uint64_t>(near, 1) - 1;
  }
  while (above - inner_rank_ > 1) {
    const uint64_t middle = inner_rank_ + (above - inner_rank_) / 2;
    (at(middle) <= magnitude ? inner_rank_ : above) = middle;
  }
  inner_ = at(inner_rank_);
  outer_ = inner_rank_ == format.largest ? Beyond(format) : at(inner_rank_ + 1);
}

bool Neighbours::TakesOuter(Rounding rounding, bool inner_is_odd) const {
  const long double magnitude = std::abs(value_);
  if (magnitude <= inner_) return false;
  const long double middle = (inner_ + outer_) / 2;
  switch (rounding) {
    case Rounding::kNearestEven:
      return magnitude > middle || (magnitude == middle && inner_is_odd);
    case Rounding::kNearestAway:
      return magnitude >= middle;
    case Rounding::kFloor:
      return value_ < 0;
    case Rounding::kCeil:
      return value_ > 0;
    case Rounding::kTrunc:
      return false;
    default:
      return !inner_is_odd;
  }
}

uint64_t Neighbours::PickInteger(Rounding rounding, bool saturate) const {
  if (std::isnan(value_)) return 0;
  const uint64_t mask = ~uint64_t{0} >> (64 - 8 * ElementBytes(target_));
  const bool is_signed = KindOf(target_) == DTypeKind::kSigned;
  const bool negative = value_ < 0;
  const uint64_t most = is_signed ? mask / 2 + (negative ? 1 : 0) : negative ? 0 : mask;
  const bool outer = std::isfinite(value_) && TakesOuter(rounding, inner_rank_ % 2 == 1);
  const bool clamps = std::isinf(value_) || (saturate && (outer ? outer_ : inner_) > most);
  const uint64_t magnitude = clamps ? most : inner_rank_ + (outer ? 1 : 0);
  return (negative ? -magnitude : magnitude) & mask;
}

uint64_t Neighbours::PickFloat(Rounding rounding, bool saturate) const {
  const FloatFormat& format = FormatOf(target_);
  if (std::isnan(value_) || (format.is_scale && value_ <= 0)) return format.nan;
  if (format.is_scale && rounding == Rounding::kNearestEven) rounding = Rounding::kNearestAway;
  uint64_t rank = format.largest + 1;
  if (std::isfinite(value_)) {
    rank = inner_rank_ + (TakesOuter(rounding, format.CodeOf(inner_rank_) % 2 == 1) ? 1 : 0);
    if (rounding == Rounding::kOdd) rank = std::min(rank, format.largest);
  }
  if (saturate || format.bits == 4) rank = std::min(rank, format.largest);
  const bool is_signed = std::signbit(value_) && (rank > 0 || format.tapers.empty());
  return format.CodeOf(rank) | (is_signed ? format.sign() : 0);
}

uint64_t Neighbours::Pick(Rounding rounding, bool saturate) const {
  if (target_ == DType::kBool) return value_ != 0 ? 1 : 0;
  return IsFloat(target_) ? PickFloat(rounding, saturate) : PickInteger(rounding, saturate);
}

}  // namespace linalgd
