// A block of values is widened exactly, to doubles or to 64-bit integers, and then rounded once.

#include "kernels/cpu/cast/converter.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "kernels/cpu/kernels.h"

namespace linalgd::cpu {
namespace {

// Short, so that the processor overlaps one block's loads with the last one's arithmetic.
constexpr int64_t kBlock = 256;
static_assert(kBlock % kRoundingLanes == 0);

struct IntegerRange {
  explicit IntegerRange(DType dtype) {
    const bool is_signed = KindOf(dtype) == DTypeKind::kSigned;
    most = ~uint64_t{0} >> (64 - 8 * ElementBytes(dtype) + (is_signed ? 1 : 0));
    least = is_signed ? static_cast<int64_t>(~most) : 0;
  }

  uint64_t Clamp(uint64_t word, bool is_signed) const {
    const auto value = static_cast<int64_t>(word);
    return is_signed && value < 0 ? std::max(value, least) : std::min(word, most);
  }

  // `whole` has no fraction.
  uint64_t FromDouble(double whole, bool saturate) const {
    if (std::abs(whole) < 0x1p63) {
      const uint64_t word = static_cast<int64_t>(whole);
      return saturate ? Clamp(word, /*is_signed=*/true) : word;
    }
    if (std::isnan(whole)) return 0;
    const double magnitude = std::abs(whole);
    if (std::isinf(whole) || (saturate && magnitude >= 0x1p64)) return whole < 0 ? least : most;
    const auto low_bits = static_cast<uint64_t>(std::fmod(magnitude, 0x1p64));
    if (saturate) return whole < 0 ? least : std::min(low_bits, most);
    return whole < 0 ? -low_bits : low_bits;
  }

  int64_t least;
  uint64_t most;
};

// An integer may have more bits than a double.
double ToDouble(uint64_t word, bool is_signed, const Thresholds& thresholds) {
  const bool negative = is_signed && static_cast<int64_t>(word) < 0;
  const uint64_t magnitude = negative ? -word : word;
  if (magnitude >> std::numeric_limits<double>::digits == 0) {
    return static_cast<double>(static_cast<int64_t>(word));
  }
  const int excess =
      static_cast<int>(std::bit_width(magnitude)) - std::numeric_limits<double>::digits;
  const uint64_t inner = magnitude >> excess;
  const auto step = static_cast<double>(1 << excess);
  const double fraction = static_cast<double>(magnitude - (inner << excess)) / step;
  const bool special = thresholds.by_sign ? negative : inner % 2 == 1;
  const bool up = fraction > (special ? thresholds.special : thresholds.usual);
  return static_cast<double>(inner + (up ? 1 : 0)) * (negative ? -step : step);
}

}  // namespace

Converter::Converter(const Cast& cast)
    : cast_(cast), copies_(cast.changes_nothing()), direct_(DirectConversion(cast)) {
  if (copies_ || direct_ != nullptr) return;
  truncate_ = Truncation(ElementBytes(cast.to));
  if (IsFloat(cast.to) && cast.to != DType::kFloat64) target_.emplace(cast);
  if (KindOf(cast.from) == DTypeKind::kTinyFloat) {
    const FloatFormat& format = FormatOf(cast.from);
    values_.resize(size_t{1} << format.bits);
    for (size_t code = 0; code < values_.size(); ++code) values_[code] = format.ValueOf(code);
  } else {
    widen_ = IsFloat(cast.from) ? DirectConversion({cast.from, DType::kFloat64})
                                : IntegerWidening(cast.from);
  }
}

// `words` is scratch.
void Converter::ToDoubles(const std::byte* from, double* values, uint64_t* words,
                          int64_t count) const {
  const auto* codes = reinterpret_cast<const uint8_t*>(from);
  if (cast_.from == DType::kFloat64) {
    std::memcpy(values, from, count * sizeof(double));
  } else if (values_.size() == 16) {
    for (int64_t i = 0; i < count; ++i) values[i] = values_[codes[i / 2] >> (i % 2 * 4) & 0xF];
  } else if (!values_.empty()) {
    for (int64_t i = 0; i < count; ++i) values[i] = values_[codes[i]];
  } else if (IsFloat(cast_.from)) {
    widen_(from, reinterpret_cast<std::byte*>(values), count);
  } else {
    widen_(from, reinterpret_cast<std::byte*>(words), count);
    // Rounding to odd first does no harm to a second rounding, two or more bits shorter.
    const Thresholds thresholds(target_ ? Rounding::kOdd : cast_.rounding);
    const bool is_signed = KindOf(cast_.from) == DTypeKind::kSigned;
    for (int64_t i = 0; i < count; ++i) values[i] = ToDouble(words[i], is_signed, thresholds);
  }
}

// Leaves each result in the low bits of a word.
void Converter::ToWords(const std::byte* from, uint64_t* words, int64_t count) const {
  const bool to_integer = !IsFloat(cast_.to) && cast_.to != DType::kBool;
  if (to_integer && !IsFloat(cast_.from)) {
    widen_(from, reinterpret_cast<std::byte*>(words), count);
    if (!cast_.saturate) return;
    const IntegerRange range(cast_.to);
    const bool is_signed = KindOf(cast_.from) == DTypeKind::kSigned;
    for (int64_t i = 0; i < count; ++i) words[i] = range.Clamp(words[i], is_signed);
    return;
  }
  alignas(64) std::array<double, kBlock> values;
  ToDoubles(from, values.data(), words, count);
  std::fill(values.begin() + count,
            values.begin() + DivideUp(count, kRoundingLanes) * kRoundingLanes, 0);
  if (target_) return RoundToCodes(*target_, values.data(), words, count);
  if (to_integer) {
    RoundToIntegers(Thresholds(cast_.rounding), values.data(), count);
    const IntegerRange range(cast_.to);
    for (int64_t i = 0; i < count; ++i) words[i] = range.FromDouble(values[i], cast_.saturate);
  } else if (cast_.to == DType::kBool) {
    for (int64_t i = 0; i < count; ++i) words[i] = values[i] != 0 ? 1 : 0;
  } else {
    const double most = cast_.saturate ? std::numeric_limits<double>::max() : HUGE_VAL;
    for (int64_t i = 0; i < count; ++i)
      words[i] = std::bit_cast<uint64_t>(std::clamp(values[i], -most, most));
  }
}

void Converter::operator()(const void* from, void* to, int64_t count) const {
  const auto* source = static_cast<const std::byte*>(from);
  auto* target = static_cast<std::byte*>(to);
  if (direct_ != nullptr) return direct_(source, target, count);
  if (copies_) {
    std::copy_n(source, BytesOfValues(cast_.from, count), target);
    return;
  }
  const int64_t source_step = BytesOfValues(cast_.from, kBlock);
  const int64_t target_step = BytesOfValues(cast_.to, kBlock);
  const bool packs = target_step < kBlock;
  for (; count > 0; count -= kBlock, source += source_step, target += target_step) {
    alignas(64) std::array<uint64_t, kBlock> words;
    const int64_t size = std::min(count, kBlock);
    ToWords(source, words.data(), size);
    for (int64_t i = 0; packs && i < size; i += 2) words[i / 2] = words[i] | words[i + 1] << 4;
    truncate_(reinterpret_cast<std::byte*>(words.data()), target, packs ? size / 2 : size);
  }
}

}  // namespace linalgd::cpu
