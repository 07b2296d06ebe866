// argmin and argmax of 16-bit and 32-bit elements.
//
// Each element becomes a float32 key, of which the least is wanted, and the chip's own reduction
// finds that. Its TROWARGMIN promises no order of ties on A2/A3, so a second reduction finds the
// first position at which key - least is 0. That also makes the two zeros tie. Nothing says what a
// reduction does with NaN, so a sum of magnitudes shows where there is one, and only there, or
// where the extreme is infinite, the scalar pipe looks for itself.
//
// A 32-bit integer is no exact float, so it has two keys: its high 16 bits, and then its low ones.

#include "kernels/ascend/runtime/vector_core.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr int kTileElements = 8192;
constexpr uint32_t kTileBytes = kTileElements * sizeof(float);
constexpr int kMaxSearches = kShortRows;              // In one tile,
constexpr int kMaxDepth = kTileElements / kLongRows;  // and elements of each.
constexpr uint32_t kResultBytes = kMaxSearches * sizeof(float);

// The on-chip buffer.
constexpr uint32_t kRaw = kOwnBytes;  // Two buffers.
constexpr uint32_t kKeys = kRaw + 2 * kTileBytes;
constexpr uint32_t kSecond = kKeys + kTileBytes;  // The low keys, or the floats' magnitudes.
constexpr uint32_t kScratch = kSecond + kTileBytes;
constexpr uint32_t kNegatedPositions = kScratch + kTileBytes;
constexpr uint32_t kLeastKey = kNegatedPositions + kMaxDepth * sizeof(float);
constexpr uint32_t kOfSecond = kLeastKey + kResultBytes;  // Their least, or their sum.
constexpr uint32_t kPosition = kOfSecond + kResultBytes;
constexpr uint32_t kOutput = kPosition + kResultBytes;
static_assert(kOutput + kMaxSearches * sizeof(int64_t) <= kOnChipBytes);

constexpr float kDigit = 65536;

// A tile is kRows by kWidth. Its searches run along its rows or down its columns.
template <typename Raw, int kRows, bool kAlongRows>
class Searcher {
 public:
  AICORE explicit Searcher(const SearchItem& item)
      : item_(item),
        floats_(item.type == kSearchFloat16 || item.type == kSearchBfloat16 ||
                item.type == kSearchFloat32),
        two_keys_(sizeof(Raw) == 4 && !floats_),
        side_by_side_(kAlongRows ? item.outer : item.inner),
        chunks_(DivideUp(item.length, kDepth)) {}

  AICORE void Run(Units units) {
    auto positions = TileAt<Grid<float, 1, kDepth>>(kNegatedPositions, 1, kDepth);
    for (int32_t at = 0; at < Lesser(kDepth, item_.length); ++at)
      positions.SetValue(at, static_cast<float>(-at));
    const int64_t steps = DivideUp(item_.units - units.first, units.step) * chunks_;
    StartLoading(StepOf(units, 0));
    for (int64_t index = 0; index < steps; ++index) {
      if (index + 1 < steps) StartLoading(StepOf(units, index + 1));
      const Step step = StepOf(units, index);
      AWAIT(PIPE_MTE2, PIPE_S, step.buffer);
      HAND_OVER(PIPE_S, PIPE_V);
      floats_ ? MakeFloatKeys(step) : MakeIntegerKeys(step);
      FindLeast(step);
      HAND_OVER(PIPE_V, PIPE_S);
      Merge(step);
      if (step.along + step.depth == item_.length) WriteResults(step);
    }
  }

 private:
  static constexpr int kWidth = kTileElements / kRows;
  static constexpr int kSearches = kAlongRows ? kRows : kWidth;
  static constexpr int kDepth = kAlongRows ? kWidth : kRows;
  static_assert(kAlongRows || kWidth == kColumns);
  template <typename T>
  using Tile = Grid<T, kRows, kWidth>;
  using PerColumn = Grid<float, 1, kWidth>;

  struct Step {
    int64_t result;  // The first search's place in the outputs.
    int64_t searches;
    int64_t along;  // Where on the axis this tile starts.
    int64_t depth;
    int buffer;
  };

  // The first NaN has an infinitely low key and a second key of -1.
  struct Best {
    float key;
    float second;
    int64_t position;  // The chips count in 32 bits at most, so the scalar pipe adds the rest.
    int64_t bits;
  };

  AICORE Step StepOf(Units units, int64_t index) const {
    const int64_t unit = units.first + index / chunks_ * units.step;
    const int64_t across = DivideUp(side_by_side_, kSearches);
    const int64_t within = unit % across * kSearches;
    const int64_t along = index % chunks_ * kDepth;
    return {unit / across * side_by_side_ + within, Lesser(kSearches, side_by_side_ - within),
            along, Lesser(kDepth, item_.length - along), static_cast<int>(index % 2)};
  }

  template <typename T = float>
  static AICORE Tile<T> Shaped(uint32_t address, const Step& step) {
    return kAlongRows ? TileAt<Tile<T>>(address, step.searches, step.depth)
                      : TileAt<Tile<T>>(address, step.depth, step.searches);
  }
  template <typename T = Raw>
  static AICORE Tile<T> RawOf(const Step& step) {
    return Shaped<T>(kRaw + step.buffer * kTileBytes, step);
  }
  static AICORE Raw BitsAt(const Step& step, int64_t search, int64_t position) {
    return RawOf(step).GetValue(kAlongRows ? search * kWidth + position
                                           : position * kWidth + search);
  }
  // Where a search meets a position of the axis, in a tensor of x's shape.
  AICORE int64_t Element(int64_t result, int64_t position) const {
    return (result / item_.inner * item_.length + position) * item_.inner + result % item_.inner;
  }
  AICORE float Direction() const { return item_.greatest != 0 ? -1.0F : 1.0F; }

  AICORE void StartLoading(const Step& step) const {
    auto raw = RawOf(step);
    StartLoad(step.buffer, raw,
              item_.x + Element(step.result, step.along) * static_cast<int64_t>(sizeof(Raw)),
              kAlongRows ? item_.length : item_.inner);
  }

  AICORE void MakeFloatKeys(const Step& step) const {
    auto keys = Shaped(kKeys, step);
    auto magnitudes = Shaped(kSecond, step);
    auto scratch = Shaped(kScratch, step);
    auto values = sizeof(Raw) == 4 ? RawOf<float>(step) : scratch;
    if (item_.type == kSearchFloat16) {
      auto halves = RawOf<half>(step);
      VECTOR(TCVT(values, halves, pto::RoundMode::CAST_NONE));
    } else if (item_.type == kSearchBfloat16) {
      // Its bits are a float32's high ones. A2/A3 widen an integer only by way of a float.
      auto words = RawOf<int16_t>(step);
      auto wide = Shaped<int32_t>(kScratch, step);
      VECTOR(TCVT(keys, words, pto::RoundMode::CAST_NONE));
      VECTOR(TCVT(wide, keys, pto::RoundMode::CAST_RINT));
      VECTOR(TMULS(wide, wide, 65536));
    }
    VECTOR(TMULS(keys, values, Direction()));
    VECTOR(TABS(magnitudes, values));
    if constexpr (kAlongRows) {
      auto sums = TileAt<PerRow<kRows>>(kOfSecond, step.searches, 1);
      VECTOR(TROWSUM(sums, magnitudes, scratch));
    } else {
      auto sums = TileAt<PerColumn>(kOfSecond, 1, step.searches);
      VECTOR(TCOLSUM(sums, magnitudes, scratch, /*isBinary=*/true));
    }
  }

  AICORE void MakeIntegerKeys(const Step& step) const {
    auto raw = RawOf(step);
    auto keys = Shaped(kKeys, step);
    if constexpr (sizeof(Raw) == 4) {
      auto low = Shaped(kSecond, step);
      auto digit = Shaped<Raw>(kScratch, step);
      VECTOR(TSHRS(digit, raw, 16));
      VECTOR(TCVT(keys, digit, pto::RoundMode::CAST_RINT));
      VECTOR(TMULS(digit, digit, 65536));
      VECTOR(TSUB(digit, raw, digit));
      VECTOR(TCVT(low, digit, pto::RoundMode::CAST_RINT));
      VECTOR(TMULS(low, low, Direction()));
    } else {
      VECTOR(TCVT(keys, raw, pto::RoundMode::CAST_NONE));
    }
    if (item_.type == kSearchUint16 || item_.type == kSearchUint32) {
      // The top bit counts upwards.
      auto top = Shaped(kScratch, step);
      VECTOR(TMINS(top, keys, 0.0F));
      VECTOR(TMAXS(top, top, -1.0F));
      VECTOR(TAXPY(keys, top, -kDigit));
    }
    VECTOR(TMULS(keys, keys, Direction()));
  }

  // Writes each search's least key to `address`, and if asked takes it from all of its keys.
  static AICORE void Reduce(const Step& step, uint32_t address, bool subtract) {
    auto keys = Shaped(kKeys, step);
    auto scratch = Shaped(kScratch, step);
    if constexpr (kAlongRows) {
      auto least = TileAt<PerRow<kRows>>(address, step.searches, 1);
      VECTOR(TROWMIN(least, keys, scratch));
      if (subtract) VECTOR(TROWEXPANDSUB(keys, keys, least));
    } else {
      auto least = TileAt<PerColumn>(address, 1, step.searches);
      VECTOR(TCOLMIN(least, keys));
      if (subtract) VECTOR(TCOLEXPAND(scratch, least));
      if (subtract) VECTOR(TSUB(keys, keys, scratch));
    }
  }

  AICORE void FindLeast(const Step& step) const {
    auto keys = Shaped(kKeys, step);
    Reduce(step, kLeastKey, /*subtract=*/true);
    if (two_keys_) {
      auto low = Shaped(kSecond, step);
      VECTOR(TMULS(keys, keys, 2 * kDigit));  // A low key may have either sign.
      VECTOR(TADD(keys, keys, low));
      Reduce(step, kOfSecond, /*subtract=*/true);
    }
    // Even a difference of the least subnormal must outweigh any position.
    VECTOR(TMULS(keys, keys, 0x1p100F));
    if (floats_) VECTOR(TMULS(keys, keys, 0x1p100F));
    if constexpr (kAlongRows) {
      auto positions = TileAt<PerColumn>(kNegatedPositions, 1, step.depth);
      auto scratch = Shaped(kScratch, step);
      VECTOR(TCOLEXPAND(scratch, positions));
      VECTOR(TSUB(keys, keys, scratch));
    } else {
      auto positions = TileAt<PerRow<kRows>>(kNegatedPositions, step.depth, 1);
      VECTOR(TROWEXPANDSUB(keys, keys, positions));
    }
    Reduce(step, kPosition, /*subtract=*/false);
  }

  static AICORE float Result(uint32_t address, int64_t search) {
    return TileAt<Grid<float, 1, kMaxSearches>>(address, 1, kMaxSearches).GetValue(search);
  }

  // The first NaN, or else the first infinity of the wanted sign. With neither, all are the other.
  AICORE int64_t FirstNonFinite(const Step& step, int64_t search, bool nan) const {
    constexpr int32_t kMagnitude = sizeof(Raw) == 4 ? INT32_MAX : INT16_MAX;
    const int32_t infinity = sizeof(Raw) == 4               ? 0x7F800000
                             : item_.type == kSearchFloat16 ? 0x7C00
                                                            : 0x7F80;
    for (int64_t at = 0; at < step.depth; ++at) {
      const Raw bits = BitsAt(step, search, at);
      const int32_t magnitude = bits & kMagnitude;
      if (nan ? magnitude > infinity : magnitude == infinity && (bits < 0) == (item_.greatest == 0))
        return at;
    }
    return 0;
  }

  // Only a strictly lesser key replaces an earlier one.
  AICORE void Merge(const Step& step) {
    for (int64_t search = 0; search < step.searches; ++search) {
      const bool nan = floats_ && IsNan(Result(kOfSecond, search));
      const float key = nan ? -__builtin_inff() : Result(kLeastKey, search);
      const float second = two_keys_ ? Result(kOfSecond, search) : nan ? -1 : 0;
      Best& best = best_[search];
      if (step.along > 0 && (key > best.key || (key == best.key && second >= best.second)))
        continue;
      const int64_t at = IsFinite(key) ? static_cast<int32_t>(Result(kPosition, search))
                                       : FirstNonFinite(step, search, nan);
      best = {key, second, step.along + at, BitsAt(step, search, at)};
    }
  }

  // Outputs go as 16-bit words, so that one path serves every width.
  AICORE void WriteOutput(const Step& step, int64_t tensor, int64_t bytes, bool positions) const {
    const int64_t words = bytes / 2;
    auto output = TileAt<Grid<uint16_t, 1, 4 * kMaxSearches>>(kOutput, 1, step.searches * words);
    for (int64_t search = 0; search < step.searches; ++search) {
      const int64_t value = positions ? best_[search].position : best_[search].bits;
      for (int64_t word = 0; word < words; ++word)
        output.SetValue(search * words + word, static_cast<uint16_t>(value >> (16 * word)));
    }
    Store(output, tensor + step.result * bytes);
  }

  AICORE void WriteResults(const Step& step) {
    for (int64_t search = 0; item_.part_length != 0 && search < step.searches; ++search) {
      const int64_t part = best_[search].position;
      best_[search].position =
          part * item_.part_length +
          FetchWord(item_.part_indices + 8 * Element(step.result + search, part));
    }
    WriteOutput(step, item_.indices, item_.index_bytes, true);
    if (item_.values != 0) WriteOutput(step, item_.values, sizeof(Raw), false);
  }

  const SearchItem& item_;
  const bool floats_;
  const bool two_keys_;
  const int64_t side_by_side_;  // Searches whose results are neighbours, and can share a tile.
  const int64_t chunks_;
  Best best_[kSearches];
};

// A tile's row stays within 255 blocks, the most that an A2/A3 instruction can stride.
template <typename Raw>
AICORE void Search(const SearchItem& item, Units units) {
  if (item.inner != 1) {
    Searcher<Raw, kTileElements / kColumns, false>(item).Run(units);
  } else if (item.length <= kMaxShortRow) {
    Searcher<Raw, kShortRows, true>(item).Run(units);
  } else {
    Searcher<Raw, kLongRows, true>(item).Run(units);
  }
}

AICORE void Work(const SearchItem& item, Units units) {
  item.type < kSearchFloat32 ? Search<int16_t>(item, units) : Search<int32_t>(item, units);
}

}  // namespace
}  // namespace linalgd::ascend
#endif

LINALGD_KERNEL(Search, VectorCore)
