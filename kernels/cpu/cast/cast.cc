// Spreads casts over threads, and tabulates the commonest of them: float32 to an 8-bit float.

#include <array>
#include <vector>

#include "kernels/cpu/cast/converter.h"
#include "kernels/cpu/kernels.h"

namespace linalgd::cpu {
namespace {

// These floats have at most three mantissa bits. So the result depends only on the sign, the
// exponent, four mantissa bits, and whether any lower one is set.
class ByteFloatTable {
 public:
  static constexpr int kDroppedBits = 18;
  static constexpr int64_t kEntries = 1 << (32 - kDroppedBits);

  static bool Pays(const Cast& cast, int64_t values) {
    return cast.from == DType::kFloat32 && IsFloat(cast.to) && FormatOf(cast.to).bits == 8 &&
           values >= 2 * kEntries;
  }

  explicit ByteFloatTable(const Converter& convert) {
    std::vector<uint32_t> keys(kEntries);
    for (uint32_t i = 0; i < kEntries; ++i) keys[i] = i << kDroppedBits;
    convert(keys.data(), codes_.data(), kEntries);
  }

  void operator()(const uint32_t* from, uint8_t* to, int64_t count) const {
    constexpr uint32_t kDropped = (1U << kDroppedBits) - 1;
#pragma GCC unroll 4
    for (int64_t i = 0; i < count; ++i) {
      const uint32_t bits = from[i];
      to[i] = codes_[(bits | ((bits & kDropped) + kDropped)) >> kDroppedBits];
    }
  }

 private:
  std::array<uint8_t, kEntries> codes_;
};

absl::Status CastValues(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  const View& x = item.inputs[0];
  const View& result = item.outputs[0];
  const Cast cast = CastOf(*launch.attributes, x.spec->dtype);
  const Converter convert(cast);
  const int64_t values = x.spec->elements() * ValuesPerElement(cast.from);
  std::optional<ByteFloatTable> table;
  if (ByteFloatTable::Pays(cast, values)) table.emplace(convert);
  // Counting each value as a double gives even ranges, which never split a packed pair.
  executor.ForEachRange(values, sizeof(double), [&](int64_t first, int64_t count) {
    if (table) return (*table)(x.as<uint32_t>() + first, result.as<uint8_t>() + first, count);
    convert(x.data + BytesOfValues(cast.from, first), result.data + BytesOfValues(cast.to, first),
            count);
  });
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> CastKernels() { return {{"cast", EachItem<CastValues>}}; }

}  // namespace linalgd::cpu
