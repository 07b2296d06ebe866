// argmin and argmax of 16-bit and 32-bit elements.
//
// The chips' own TROWARGMIN will not do: it ranks -0 below +0, can lose a NaN together with its
// whole chunk, and promises no order of ties on A2/A3. So each element's bits become one or two
// 16-bit digits, held as small whole floats on which every instruction is exact. The digits are
// made into a key, and the least (high digit, low digit, position) is found one component at a
// time.

#include "kernels/ascend/runtime/tiles.h"

#ifdef LINALGD_DEVICE_PASS
namespace linalgd::ascend {
namespace {

constexpr int kTileElements = 4096;
constexpr uint32_t kTileBytes = kTileElements * sizeof(float);
constexpr int kMaxLanes = 64;  // Searches in one tile.

// The on-chip buffer.
constexpr uint32_t kRaw = 0;  // Two buffers.
constexpr uint32_t kHigh = kRaw + 2 * kTileBytes;
constexpr uint32_t kLow = kHigh + kTileBytes;
constexpr uint32_t kSigns = kLow + kTileBytes;
constexpr uint32_t kNans = kSigns + kTileBytes;
constexpr uint32_t kScratch = kNans + kTileBytes;
constexpr uint32_t kPositions = kScratch + kTileBytes;
constexpr uint32_t kLeastBytes = kMaxLanes * sizeof(float);
constexpr uint32_t kLeastHigh = kPositions + kTileBytes;
constexpr uint32_t kLeastLow = kLeastHigh + kLeastBytes;
constexpr uint32_t kLeastPosition = kLeastLow + kLeastBytes;
constexpr uint32_t kOutput = kLeastPosition + kLeastBytes;
static_assert(kOutput + kMaxLanes * sizeof(int64_t) <= kOnChipBytes);

constexpr float kDigit = 65536;

struct Order {
  int64_t length;
  int32_t kind;
  float infinity;
  float direction;
  int32_t index_bytes;
};

// A tile is kRows by kColumns. Its searches, or lanes, run along its rows or down its columns.
template <typename Raw, int kRows, int kColumns, bool kAlongRows>
class Searcher {
 public:
  AICORE Searcher(const Item& item, const Order& order)
      : item_(item),
        order_(order),
        inner_(item.fields[kSearchInner]),
        pitch_(kAlongRows ? order.length : inner_),
        // Rows too far apart for one load go one at a time.
        rows_(pitch_ < kMaxPitch ? kRows : 1),
        lanes_(kAlongRows ? rows_ : kColumns),
        depth_(kAlongRows ? kColumns : rows_),
        group_(kAlongRows ? item.fields[kSearchOuter] : inner_),
        chunks_(DivideUp(order.length, depth_)) {}

  AICORE void Run(Dealer& dealer, uint32_t blocks) {
    const int64_t units = DivideUp(group_, lanes_) * (kAlongRows ? 1 : item_.fields[kSearchOuter]);
    const int64_t first = dealer.FirstOf(units);
    if (first >= units) return;
    const int64_t steps = DivideUp(units - first, blocks) * chunks_;
    WritePositions();
    StartLoading(StepOf(first, blocks, 0));
    for (int64_t index = 0; index < steps; ++index) {
      if (index + 1 < steps) StartLoading(StepOf(first, blocks, index + 1));
      const Step step = StepOf(first, blocks, index);
      AWAIT_LOAD(step.buffer);
      HAND_OVER(PIPE_S, PIPE_V);
      MakeDigits(step);
      MakeKeys(step);
      FindLeast(step);
      HAND_OVER(PIPE_V, PIPE_S);
      Merge(step);
      if (step.along + step.depth == order_.length) WriteResults(step);
    }
  }

 private:
  static_assert(kRows * kColumns == kTileElements && (kAlongRows ? kRows : kColumns) <= kMaxLanes);
  static constexpr bool kTwoDigits = sizeof(Raw) == 4;
  using Floats = Grid<float, kRows, kColumns>;
  using Raws = Grid<Raw, kRows, kColumns>;
  using PerRow = pto::Tile<pto::TileType::Vec, float, kRows, 1, pto::BLayout::ColMajor,
                           pto::DYNAMIC, pto::DYNAMIC>;
  using PerColumn = Grid<float, 1, kColumns>;

  struct Step {
    int64_t result;  // The first lane's place in the outputs.
    int64_t lanes;
    int64_t along;  // Where on the axis this tile starts.
    int64_t depth;
    int buffer;
  };

  struct Best {
    float high;
    float low;
    int64_t position;  // The chips count in 32 bits at most, so the scalar pipe adds the rest.
    int64_t bits;
  };

  AICORE Step StepOf(int64_t first_unit, uint32_t blocks, int64_t index) const {
    const int64_t unit = first_unit + index / chunks_ * blocks;
    const int64_t units_in_group = DivideUp(group_, lanes_);
    const int64_t within = unit % units_in_group * lanes_;
    const int64_t along = index % chunks_ * depth_;
    return {unit / units_in_group * group_ + within, Lesser(lanes_, group_ - within), along,
            Lesser(depth_, order_.length - along), static_cast<int>(index % 2)};
  }

  template <typename Tile>
  static AICORE Tile Shaped(uint32_t address, const Step& step) {
    return kAlongRows ? TileAt<Tile>(address, step.lanes, step.depth)
                      : TileAt<Tile>(address, step.depth, step.lanes);
  }
  static AICORE Raws RawOf(const Step& step) {
    return Shaped<Raws>(kRaw + step.buffer * kTileBytes, step);
  }
  static AICORE uint32_t Offset(int64_t lane, int64_t position) {
    return kAlongRows ? lane * kColumns + position : position * kColumns + lane;
  }

  AICORE void WritePositions() const {
    auto positions = TileAt<Floats>(kPositions, kRows, kColumns);
    for (int64_t lane = 0; lane < Lesser(lanes_, group_); ++lane) {
      for (int32_t at = 0; at < Lesser(depth_, order_.length); ++at)
        positions.SetValue(Offset(lane, at), static_cast<float>(at));
    }
  }

  AICORE void StartLoading(const Step& step) const {
    const int64_t element =
        (step.result / inner_ * order_.length + step.along) * inner_ + step.result % inner_;
    auto raw = RawOf(step);
    HAND_OVER(PIPE_S, PIPE_MTE2);
    Load(raw, item_.fields[kSearchX] + element * static_cast<int64_t>(sizeof(Raw)), pitch_);
    ANNOUNCE_LOAD(step.buffer);
  }

  // The high digit is signed, and the low one runs from 0 to 65535.
  static AICORE void MakeDigits(const Step& step) {
    auto raw = RawOf(step);
    auto high = Shaped<Floats>(kHigh, step);
    if constexpr (kTwoDigits) {
      auto low = Shaped<Floats>(kLow, step);
      auto digit = Shaped<Raws>(kScratch, step);
      VECTOR(TSHRS(digit, raw, 16));
      VECTOR(TCVT(high, digit, pto::RoundMode::CAST_RINT));
      VECTOR(TMULS(digit, digit, 65536));
      VECTOR(TSUB(digit, raw, digit));
      VECTOR(TCVT(low, digit, pto::RoundMode::CAST_RINT));
    } else {
      VECTOR(TCVT(high, raw, pto::RoundMode::CAST_NONE));
    }
  }

  // 1 where the whole number is positive, and else 0.
  static AICORE void ToFlags(Floats& tile) {
    VECTOR(TMAXS(tile, tile, 0.0F));
    VECTOR(TMINS(tile, tile, 1.0F));
  }

  // Afterwards the wanted element has the least digits.
  AICORE void MakeKeys(const Step& step) const {
    auto high = Shaped<Floats>(kHigh, step);
    auto low = Shaped<Floats>(kLow, step);
    auto signs = Shaped<Floats>(kSigns, step);
    if (order_.kind != kSearchSigned) {
      VECTOR(TMULS(signs, high, -1.0F));
      ToFlags(signs);
      // An unsigned integer's top bit counts upwards, and a float's is no part of its magnitude.
      VECTOR(TAXPY(high, signs, order_.kind == kSearchUnsigned ? kDigit : kDigit / 2));
    }
    if (order_.kind != kSearchFloat) {
      VECTOR(TMULS(high, high, order_.direction));
      if constexpr (kTwoDigits) VECTOR(TMULS(low, low, order_.direction));
      return;
    }
    auto nans = Shaped<Floats>(kNans, step);
    auto scratch = Shaped<Floats>(kScratch, step);
    VECTOR(TADDS(nans, high, -order_.infinity));
    if constexpr (kTwoDigits) Append(nans, kDigit, low);
    ToFlags(nans);
    // A magnitude takes its sign, which makes the zeros equal. Every NaN becomes (-65536, 0).
    VECTOR(TMULS(signs, signs, -2 * order_.direction));
    VECTOR(TADDS(signs, signs, order_.direction));
    VECTOR(TMUL(scratch, signs, nans));
    VECTOR(TSUB(signs, signs, scratch));
    VECTOR(TMUL(high, high, signs));
    if constexpr (kTwoDigits) VECTOR(TMUL(low, low, signs));
    VECTOR(TAXPY(high, nans, -kDigit));
  }

  // tile = tile * base + digit. It is exact where `tile` was 0, and keeps its order elsewhere.
  static AICORE void Append(Floats& tile, float base, Floats& digit) {
    VECTOR(TMULS(tile, tile, base));
    VECTOR(TADD(tile, tile, digit));
  }

  // Writes each lane's least to `address`, and subtracts it from the lane.
  static AICORE void TakeLeast(Floats& tile, uint32_t address, const Step& step) {
    auto scratch = Shaped<Floats>(kScratch, step);
    if constexpr (kAlongRows) {
      auto least = TileAt<PerRow>(address, step.lanes, 1);
      VECTOR(TROWMIN(least, tile, scratch));
      VECTOR(TROWEXPANDSUB(tile, tile, least));
    } else {
      auto least = TileAt<PerColumn>(address, 1, step.lanes);
      VECTOR(TCOLMIN(least, tile));
      VECTOR(TCOLEXPAND(scratch, least));
      VECTOR(TSUB(tile, tile, scratch));
    }
  }

  static AICORE void FindLeast(const Step& step) {
    auto keys = Shaped<Floats>(kHigh, step);
    auto low = Shaped<Floats>(kLow, step);
    auto positions = Shaped<Floats>(kPositions, step);
    TakeLeast(keys, kLeastHigh, step);
    if constexpr (kTwoDigits) {
      Append(keys, 2 * kDigit, low);  // A low digit may have either sign by now.
      TakeLeast(keys, kLeastLow, step);
    }
    Append(keys, kTileElements, positions);
    TakeLeast(keys, kLeastPosition, step);
  }

  static AICORE float Least(uint32_t address, int64_t lane) {
    return TileAt<Grid<float, 1, kMaxLanes>>(address, 1, kMaxLanes).GetValue(lane);
  }

  // Only a strictly lesser key replaces an earlier one.
  AICORE void Merge(const Step& step) {
    auto raw = RawOf(step);
    for (int64_t lane = 0; lane < step.lanes; ++lane) {
      const float high = Least(kLeastHigh, lane);
      const float low = kTwoDigits ? Least(kLeastLow, lane) : 0.0F;
      Best& best = best_[lane];
      if (step.along > 0 && (high > best.high || (high == best.high && low >= best.low))) continue;
      const auto position = static_cast<int32_t>(Least(kLeastPosition, lane));
      best = {high, low, step.along + position, raw.GetValue(Offset(lane, position))};
    }
  }

  // Outputs go as 16-bit words, so that one path serves every width.
  AICORE void WriteOutput(const Step& step, int64_t tensor, int64_t bytes, bool positions) const {
    const int64_t words = bytes / 2;
    auto output = TileAt<Grid<uint16_t, 1, 4 * kMaxLanes>>(kOutput, 1, step.lanes * words);
    for (int64_t lane = 0; lane < step.lanes; ++lane) {
      const int64_t value = positions ? best_[lane].position : best_[lane].bits;
      for (int64_t word = 0; word < words; ++word)
        output.SetValue(lane * words + word, static_cast<uint16_t>(value >> (16 * word)));
    }
    Store(output, tensor + step.result * bytes);
  }

  AICORE void WriteResults(const Step& step) const {
    WriteOutput(step, item_.fields[kSearchIndices], order_.index_bytes, true);
    if (item_.fields[kSearchValues] != 0)
      WriteOutput(step, item_.fields[kSearchValues], sizeof(Raw), false);
  }

  const Item& item_;
  const Order& order_;
  const int64_t inner_;
  const int64_t pitch_;
  const int64_t rows_;
  const int64_t lanes_;  // The most in one tile,
  const int64_t depth_;  // and the most elements of each.
  const int64_t group_;  // Lanes that lie side by side in memory.
  const int64_t chunks_;
  Best best_[kMaxLanes];
};

template <typename Raw>
AICORE void SearchItems(uint32_t blocks, __gm__ int64_t* items, int32_t count, const Order& order) {
  Dealer dealer(blocks);
  for (int32_t index = 0; index < count; ++index) {
    const Item item = FetchItem(items, index, kOutput);
    // A tile's row stays within 255 blocks, the most that an A2/A3 instruction can stride.
    if (item.fields[kSearchInner] != 1) {
      Searcher<Raw, 64, 64, false>(item, order).Run(dealer, blocks);
    } else if (order.length <= 128) {
      Searcher<Raw, 64, 64, true>(item, order).Run(dealer, blocks);
    } else {
      Searcher<Raw, 8, 512, true>(item, order).Run(dealer, blocks);
    }
  }
}

}  // namespace
}  // namespace linalgd::ascend
#endif

__global__ AICORE void LinalgdSearch(uint32_t blocks, __gm__ int64_t* items, int32_t count,
                                     int64_t length, int32_t element_bytes, int32_t kind,
                                     int32_t infinity, int32_t direction, int32_t index_bytes) {
#ifdef LINALGD_DEVICE_PASS
  const linalgd::ascend::Order order{length, kind, static_cast<float>(infinity),
                                     static_cast<float>(direction), index_bytes};
  if (element_bytes == 2) {
    linalgd::ascend::SearchItems<int16_t>(blocks, items, count, order);
  } else {
    linalgd::ascend::SearchItems<int32_t>(blocks, items, count, order);
  }
#endif
}

void linalgd_launch_search(uint32_t blocks, void* stream, int64_t* items, int32_t count,
                           int64_t length, int32_t element_bytes, int32_t kind, int32_t infinity,
                           int32_t direction, int32_t index_bytes) {
  LINALGD_LAUNCH(LinalgdSearch, blocks, stream, blocks, items, count, length, element_bytes, kind,
                 infinity, direction, index_bytes);
}
