// Every operation that works element by element. An item is one strided loop; a core takes one run
// of its last axis at a time, brings each source's part onto the chip, and stores what it makes of
// them.

#include "kernels/ascend/bits/words.h"
#include "kernels/ascend/cast/round_to_odd.h"
#include "kernels/ascend/elementwise/division.h"
#include "kernels/ascend/runtime/runs.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

// The on-chip buffer: a line for the result and for each source.
constexpr uint32_t kLineBytes = kMaxRun * sizeof(int64_t);
constexpr uint32_t kResult = kAfterStaging;
constexpr uint32_t kA = kResult + kLineBytes;
constexpr uint32_t kB = kA + kLineBytes;
constexpr uint32_t kC = kB + kLineBytes;
static_assert(kC + kLineBytes <= ValuePool::kFirst);

template <typename T>
AICORE Run<T> LineAt(uint32_t address, int64_t count) {
  return TileAt<Run<T>>(address, 1, count);
}

// The actions that are one instruction for any type.
template <typename T>
AICORE Values<T> Combine(int64_t action, const Values<T>& a, const Values<T>& b) {
  if (action == kMapAdd) return a + b;
  if (action == kMapSubtract) return a - b;
  if (action == kMapMultiply) return a * b;
  return action == kMapMinimum ? Min(a, b) : Max(a, b);
}

// `narrow` says that the values were float16, and so are far from float32's subnormals.
AICORE Floats CombineFloats(int64_t action, bool narrow, const Floats& a, const Floats& b) {
  if (action == kMapMinimum || action == kMapMaximum) return Extreme(a, b, action == kMapMaximum);
  if (action == kMapDivide) return narrow ? a / b : Divide(a, b);
  if (action != kMapDivideByReciprocal) return Combine(action, a, b);
  const Floats one = Constant(a.pool(), 1.0F);
  const Floats reciprocal = narrow ? Convert<float>(Convert<half>(one / b)) : Divide(one, b);
  const Floats largest = Constant(a.pool(), narrow ? 65504.0F : 0x1.fffffep127F);
  return a * Select(IsPositive(MagnitudeBits(b)), BitsOf(reciprocal), BitsOf(largest)).As<float>();
}

// The part of the lines that starts at one element, and is as long as a pool's values.
class Piece {
 public:
  AICORE Piece(const MapItem& item, int64_t first, int64_t count)
      : item_(item), first_(first), pool_(count) {}

  // float16 goes through float32, in which its subnormals are normal and its results round right.
  AICORE void Compute() {
    const int64_t action = item_.action;
    const bool odd = item_.rounding == kMapOdd;
    if (action == kMapToFloat32) {
      Put(odd && item_.type == kMapInt32 ? OddFloat32(At<int32_t>(kA)) : FloatsAt(kA));
    } else if (action == kMapToFloat16) {
      Put(odd ? OddFloat16(FloatsAt(kA)) : Convert<half>(FloatsAt(kA)));
    } else if (action == kMapToInt32) {
      Put(odd ? OddInt32(FloatsAt(kA)) : Convert<int32_t>(FloatsAt(kA), Mode()));
    } else if (item_.type == kMapInt16) {
      Put(Combine(action, At<int16_t>(kA), At<int16_t>(kB)));
    } else if (item_.type == kMapInt32) {
      Put(Combine(action, At<int32_t>(kA), At<int32_t>(kB)));
    } else if (item_.type == kMapFloat16) {
      Put(Convert<half>(OfFloats()));
    } else {
      Put(OfFloats());
    }
  }

 private:
  AICORE pto::RoundMode Mode() const {
    using pto::RoundMode;
    const RoundMode modes[] = {RoundMode::CAST_RINT, RoundMode::CAST_ROUND, RoundMode::CAST_FLOOR,
                               RoundMode::CAST_CEIL, RoundMode::CAST_TRUNC};
    return modes[item_.rounding];
  }

  template <typename T>
  AICORE Values<T> At(uint32_t line) {
    return {pool_, static_cast<uint32_t>(line + first_ * sizeof(T))};
  }

  AICORE Floats FloatsAt(uint32_t line) {
    if (item_.type == kMapFloat16) return Convert<float>(At<half>(line));
    if (item_.type == kMapInt16) return Convert<float>(At<int16_t>(line));
    if (item_.type == kMapInt32) return Convert<float>(At<int32_t>(line));
    return At<float>(line);
  }

  AICORE Floats OfFloats() {
    const Floats a = FloatsAt(kA);
    if (item_.action == kMapAbs) return MagnitudeBits(a).As<float>();
    if (item_.action == kMapNegative) return a * Constant(pool_, -1.0F);
    if (item_.action == kMapSqrt) return Sqrt(a);
    if (item_.action == kMapLog) return Log(a);
    if (item_.action == kMapExp) return Exp(a);
    return CombineFloats(item_.action, item_.type == kMapFloat16, a, FloatsAt(kB));
  }

  template <typename T>
  AICORE void Put(const Values<T>& values) const {
    CopyTo(kResult + first_ * sizeof(T), values);
  }

  const MapItem& item_;
  const int64_t first_;
  ValuePool pool_;
};

AICORE void Compute(const MapItem& item, int64_t count) {
  HAND_OVER(PIPE_S, PIPE_V);
  for (int64_t first = 0; first < count; first += kMaxElements)
    Piece(item, first, Lesser(kMaxElements, count - first)).Compute();
  HAND_OVER(PIPE_V, PIPE_S);
}

// PTO's compare and select differ from one revision to the next, so the scalar pipe picks.
template <typename T>
AICORE void FillMasked(bool zero, int64_t count) {
  auto result = LineAt<T>(kResult, count);
  auto x = LineAt<T>(kA, count);
  auto mask = LineAt<uint8_t>(kB, count);
  auto value = LineAt<T>(kC, count);
  for (int64_t i = 0; i < count; ++i) {
    result.SetValue(i, mask.GetValue(i) != 0 ? value.GetValue(i) : zero ? 0 : x.GetValue(i));
  }
}

template <typename T>
AICORE void FindMagic(const MapItem& item, int64_t unit, int64_t count) {
  constexpr int kWidth = 8 * sizeof(T);
  auto result = LineAt<T>(kResult, count);
  auto divisors = LineAt<T>(kA, count);
  const bool shifts = item.action == kMapMagicShift;
  int64_t i = 0;
  uint64_t divisor = 0;
  for (; i < count; ++i) {
    divisor = static_cast<std::make_unsigned_t<T>>(divisors.GetValue(i));
    if (!HasMagic(divisor, kWidth)) break;
    result.SetValue(i, static_cast<T>(shifts ? MagicShift(divisor) : Magic(divisor, kWidth)));
  }
  if (shifts) return;
  StoreWord(item.bad_divisors + 16 * unit, i < count ? i : -1);
  StoreWord(item.bad_divisors + 16 * unit + 8, static_cast<int64_t>(divisor));
}

template <typename T>
AICORE void CountBits(int64_t action, int64_t count) {
  auto result = LineAt<int8_t>(kResult, count);
  auto x = LineAt<T>(kA, count);
  for (int64_t i = 0; i < count; ++i) {
    const auto word = static_cast<std::make_unsigned_t<T>>(x.GetValue(i));
    result.SetValue(i, static_cast<int8_t>(CountOf(action, word, 8 * sizeof(T))));
  }
}

// T has the first source's width.
template <typename T>
AICORE void MakeResult(const MapItem& item, int64_t unit, int64_t count) {
  if (item.action < kMapCopy) {
    Compute(item, count);
  } else if (item.action == kMapSelect || item.action == kMapSelectOrZero) {
    FillMasked<T>(item.action == kMapSelectOrZero, count);
  } else if (item.action == kMapMagic || item.action == kMapMagicShift) {
    FindMagic<T>(item, unit, count);
  } else if (item.action != kMapCopy) {
    CountBits<T>(item.action, count);
  }
}

// One unit's place in the strided loop.
struct Place {
  int64_t row;
  int64_t column;
  int64_t count;
};

template <typename T>
AICORE void MoveRun(bool fetch, uint32_t line, int64_t address, int64_t stride, int64_t count) {
  fetch ? FetchRun<T>(line, address, stride, count) : StoreRun<T>(line, address, stride, count);
}

// Fetches a source's run into a line, or stores the result's from one.
AICORE void MovePart(const MapItem& item, const MapPart& part, const Place& place, uint32_t line) {
  const bool fetch = &part != &item.result;
  const int64_t stride = part.strides[kMapAxes - 1];
  int64_t offset = place.column * stride;
  for (int64_t axis = kMapAxes - 2, row = place.row; row > 0; row /= item.sizes[axis--])
    offset += row % item.sizes[axis] * part.strides[axis];
  const int64_t address = part.address + offset * part.element_bytes;
  if (part.element_bytes == 1) MoveRun<uint8_t>(fetch, line, address, stride, place.count);
  if (part.element_bytes == 2) MoveRun<int16_t>(fetch, line, address, stride, place.count);
  if (part.element_bytes == 4) MoveRun<int32_t>(fetch, line, address, stride, place.count);
  if (part.element_bytes == 8) MoveRun<int64_t>(fetch, line, address, stride, place.count);
}

AICORE void Work(const MapItem& item, Units units) {
  const int64_t length = item.sizes[kMapAxes - 1];
  const int64_t runs = DivideUp(length, kMaxRun);
  const int64_t bytes = item.sources[0].element_bytes;
  for (int64_t unit = units.first; unit < item.units; unit += units.step) {
    const int64_t column = unit % runs * kMaxRun;
    const Place place{unit / runs, column, Lesser(kMaxRun, length - column)};
    for (int i = 0; i < kMapSources; ++i)
      MovePart(item, item.sources[i], place, kA + i * kLineBytes);
    if (bytes == 1) MakeResult<uint8_t>(item, unit, place.count);
    if (bytes == 2) MakeResult<int16_t>(item, unit, place.count);
    if (bytes == 4) MakeResult<int32_t>(item, unit, place.count);
    if (bytes == 8) MakeResult<int64_t>(item, unit, place.count);
    MovePart(item, item.result, place, item.action == kMapCopy ? kA : kResult);
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Map, VectorCore)
