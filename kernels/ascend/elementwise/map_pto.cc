// Every operation that works element by element. An item is one strided loop; a core takes one run
// of its last axis at a time, brings each source's part onto the chip, and stores what it makes of
// them.

#include "kernels/ascend/runtime/runs.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

// The on-chip buffer: a line for the result and for each source, then those in float32.
constexpr uint32_t kLineBytes = kMaxRun * sizeof(int64_t);
constexpr uint32_t kResult = kAfterStaging;
constexpr uint32_t kA = kResult + kLineBytes;
constexpr uint32_t kB = kA + kLineBytes;
constexpr uint32_t kC = kB + kLineBytes;
constexpr uint32_t kWide = kMapParts * kLineBytes;  // Added to one of those.
static_assert(kC + kWide + kLineBytes <= kOnChipBytes);

template <typename T>
AICORE Run<T> LineAt(uint32_t address, int64_t count) {
  return TileAt<Run<T>>(address, 1, count);
}

template <typename T>
AICORE void Combine(int64_t action, uint32_t shift, int64_t count) {
  auto result = LineAt<T>(kResult + shift, count);
  auto a = LineAt<T>(kA + shift, count);
  auto b = LineAt<T>(kB + shift, count);
  if (action == kMapAdd) VECTOR(TADD(result, a, b));
  if (action == kMapSubtract) VECTOR(TSUB(result, a, b));
  if (action == kMapMultiply) VECTOR(TMUL(result, a, b));
  if (action == kMapMinimum) VECTOR(TMIN(result, a, b));
  if (action == kMapMaximum) VECTOR(TMAX(result, a, b));
  if constexpr (std::is_same_v<T, float>) {
    if (action == kMapDivide) VECTOR(DivideTiles(result, a, b));
  }
}

template <typename To, typename From>
AICORE void Convert(uint32_t to, uint32_t from, int64_t rounding, int64_t count) {
  using pto::RoundMode;
  const RoundMode modes[] = {RoundMode::CAST_RINT, RoundMode::CAST_ROUND, RoundMode::CAST_FLOOR,
                             RoundMode::CAST_CEIL, RoundMode::CAST_TRUNC};
  auto target = LineAt<To>(to, count);
  auto source = LineAt<From>(from, count);
  VECTOR(TCVT(target, source, modes[rounding],
              std::is_integral_v<To> ? pto::SaturationMode::ON : pto::SaturationMode::OFF));
}

// The magnitude of a float32 quotient, from those of two finite operands that are not both zero.
AICORE int32_t DivideMagnitudes(int64_t a, int64_t b) {
  constexpr int64_t kOne = 1 << 23;
  constexpr int32_t kInfinity = 0x7F800000;
  if (a == 0 || b == 0) return a == 0 ? 0 : kInfinity;
  int64_t exponent = 127 + (a < kOne ? 1 : a / kOne) - (b < kOne ? 1 : b / kOne);
  a = a < kOne ? a : kOne + a % kOne;
  b = b < kOne ? b : kOne + b % kOne;
  for (; b < kOne; b *= 2) ++exponent;
  for (; a < b; a *= 2) --exponent;
  if (exponent >= 255) return kInfinity;
  // 24 bits, two more to round by, and one that says whether anything is left.
  const int64_t quotient = (a << 25) / b * 2 + ((a << 25) % b != 0 ? 1 : 0);
  const int64_t dropped = 3 + (exponent < 1 ? Lesser(1 - exponent, 30) : 0);
  const int64_t below_half = (int64_t{1} << (dropped - 1)) - 1;
  const int64_t units = (quotient + below_half + (quotient >> dropped & 1)) >> dropped;
  return static_cast<int32_t>((exponent < 1 ? 0 : exponent - 1) * kOne + units);
}

// The divider may flush subnormal operands and results, so the scalar pipe redoes those.
AICORE void MendQuotients(int64_t count) {
  constexpr int32_t kExponent = 0x7F800000;
  constexpr int32_t kMagnitude = 0x7FFFFFFF;
  auto quotients = LineAt<int32_t>(kResult, count);
  auto dividends = LineAt<int32_t>(kA, count);
  auto divisors = LineAt<int32_t>(kB, count);
  for (int64_t i = 0; i < count; ++i) {
    const int32_t a = dividends.GetValue(i);
    const int32_t b = divisors.GetValue(i);
    const bool tiny =
        (a & kExponent) == 0 || (b & kExponent) == 0 || (quotients.GetValue(i) & kExponent) == 0;
    const bool finite = (a & kExponent) != kExponent && (b & kExponent) != kExponent;
    if (!tiny || !finite || ((a | b) & kMagnitude) == 0) continue;
    quotients.SetValue(i,
                       ((a ^ b) & ~kMagnitude) | DivideMagnitudes(a & kMagnitude, b & kMagnitude));
  }
}

// float16 goes through float32, in which its subnormals are normal and its results round right.
AICORE void Compute(int64_t action, int64_t type, int64_t rounding, int64_t count) {
  HAND_OVER(PIPE_S, PIPE_V);
  if (action == kMapToFloat32) {
    if (type == kMapFloat16) Convert<float, half>(kResult, kA, 0, count);
    if (type == kMapInt16) Convert<float, int16_t>(kResult, kA, 0, count);
    if (type == kMapInt32) Convert<float, int32_t>(kResult, kA, 0, count);
  } else if (action == kMapToFloat16) {
    Convert<half, float>(kResult, kA, 0, count);
  } else if (action == kMapToInt32) {
    Convert<int32_t, float>(kResult, kA, rounding, count);
  } else if (type == kMapFloat16) {
    Convert<float, half>(kA + kWide, kA, 0, count);
    Convert<float, half>(kB + kWide, kB, 0, count);
    Combine<float>(action, kWide, count);
    Convert<half, float>(kResult, kResult + kWide, 0, count);
  } else {
    if (type == kMapFloat32) Combine<float>(action, 0, count);
    if (type == kMapInt16) Combine<int16_t>(action, 0, count);
    if (type == kMapInt32) Combine<int32_t>(action, 0, count);
  }
  HAND_OVER(PIPE_V, PIPE_S);
  if (action == kMapDivide && type == kMapFloat32) MendQuotients(count);
}

// PTO's compare and select differ from one revision to the next, so the scalar pipe picks.
template <typename T>
AICORE void Select(bool zero, int64_t count) {
  auto result = LineAt<T>(kResult, count);
  auto x = LineAt<T>(kA, count);
  auto mask = LineAt<uint8_t>(kB, count);
  auto value = LineAt<T>(kC, count);
  for (int64_t i = 0; i < count; ++i) {
    result.SetValue(i, mask.GetValue(i) != 0 ? value.GetValue(i) : zero ? 0 : x.GetValue(i));
  }
}

// Where one part of the strided loop has the run.
struct Place {
  int64_t width;
  int64_t address;
  int64_t stride;
};

AICORE void FetchPart(const Place& place, uint32_t to, int64_t count) {
  if (place.width == 1) FetchRun<uint8_t>(to, place.address, place.stride, count);
  if (place.width == 2) FetchRun<int16_t>(to, place.address, place.stride, count);
  if (place.width == 4) FetchRun<int32_t>(to, place.address, place.stride, count);
  if (place.width == 8) FetchRun<int64_t>(to, place.address, place.stride, count);
}

// T has the result's width.
template <typename T>
AICORE void Finish(const int64_t* fields, const Place& place, int64_t count) {
  const int64_t action = fields[kMapAction];
  if (action == kMapSelect || action == kMapSelectOrZero) {
    Select<T>(action == kMapSelectOrZero, count);
  } else if (action != kMapCopy) {
    Compute(action, fields[kMapType], fields[kMapRounding], count);
  }
  StoreRun<T>(action == kMapCopy ? kA : kResult, place.address, place.stride, count);
}

AICORE Place PlaceOf(const int64_t* fields, int part, int64_t row, int64_t column) {
  const int64_t* own = fields + kMapFirstPart + part * kMapPartFields;
  const int64_t* strides = own + kMapStrides;
  int64_t offset = column * strides[kMapAxes - 1];
  for (int axis = kMapAxes - 2; row > 0; row /= fields[kMapSizes + axis--]) {
    offset += row % fields[kMapSizes + axis] * strides[axis];
  }
  return {own[kMapWidth], own[kMapAddress] + offset * own[kMapWidth], strides[kMapAxes - 1]};
}

AICORE void MapItems(uint32_t blocks, __gm__ int64_t* items, int32_t count) {
  Dealer dealer(blocks);
  for (int32_t index = 0; index < count; ++index) {
    const auto item = FetchItem<kMapFields>(items, index, 0);
    const int64_t length = item.fields[kMapSizes + kMapAxes - 1];
    const int64_t runs = DivideUp(length, kMaxRun);
    const int64_t units = item.fields[kMapRows] * runs;
    for (int64_t unit = dealer.FirstOf(units); unit < units; unit += blocks) {
      const int64_t column = unit % runs * kMaxRun;
      const int64_t size = Lesser(kMaxRun, length - column);
      for (int part = 1; part < kMapParts; ++part) {
        FetchPart(PlaceOf(item.fields, part, unit / runs, column), kResult + part * kLineBytes,
                  size);
      }
      const Place result = PlaceOf(item.fields, 0, unit / runs, column);
      if (result.width == 1) Finish<uint8_t>(item.fields, result, size);
      if (result.width == 2) Finish<int16_t>(item.fields, result, size);
      if (result.width == 4) Finish<int32_t>(item.fields, result, size);
      if (result.width == 8) Finish<int64_t>(item.fields, result, size);
    }
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

__global__ AICORE void LinalgdMap(uint32_t blocks, __gm__ int64_t* items, int32_t count) {
#ifdef LINALGD_DEVICE_PASS
  linalgd::ascend::MapItems(blocks, items, count);
#endif
}

void linalgd_launch_map(uint32_t blocks, void* stream, int64_t* items, int32_t count) {
  LINALGD_LAUNCH(LinalgdMap, blocks, stream, blocks, items, count);
}
