#include "kernels/ops/bits.h"

#include <algorithm>
#include <string>

#include "kernels/ops/proofs/numbers.h"

namespace linalgd {
namespace {

// Searches the word's digits as text, least significant first.
int64_t Count(BitCount count, uint64_t word, int width) {
  std::string digits;
  for (int i = 0; i < width; ++i) digits += (word >> i & 1) != 0 ? '1' : '0';
  const auto position = [](size_t found) { return static_cast<int64_t>(found); };  // npos is -1.
  switch (count) {
    case BitCount::kOnes:
      return std::ranges::count(digits, '1');
    case BitCount::kZeros:
      return std::ranges::count(digits, '0');
    case BitCount::kLeadingZeros:
      return width - 1 - position(digits.rfind('1'));
    case BitCount::kSignRun: {
      const int64_t differing = position(digits.find_last_not_of(digits.back()));
      return differing < 0 ? -1 : width - 2 - differing;
    }
    default:
      return position(digits.find(count == BitCount::kFirstOne ? '1' : '0'));
  }
}

std::vector<Probe> MagicProbes(DType dtype, bool thorough) {
  const Tensor edges = EdgeValues(dtype, {thorough ? 2000 : 100}, 1);
  const uint64_t sign = uint64_t{1} << (8 * ElementBytes(dtype) - 1);
  const auto valid = [&](int64_t i) { return std::max<uint64_t>(BitsAt(edges, i) % sign, 1); };
  return {{{}, {FromBits(dtype, edges.spec.shape, valid)}},
          {{}, {FromBits(dtype, {3}, [&](int64_t i) { return sign - 1 + i; })}, 1}};
}

// 2^W + magic is the least multiplier whose product with the divisor exceeds 2^(W + shift).
bool IsLeastMultiplier(const Attributes& /*attributes*/, std::span<const Tensor> inputs,
                       std::span<const Tensor> outputs) {
  const int width = 8 * ElementBytes(inputs[0].spec.dtype);
  constexpr __uint128_t kOne = 1;
  for (int64_t i = 0; i < inputs[0].spec.elements(); ++i) {
    const uint64_t divisor = BitsAt(inputs[0], i);
    uint64_t shift = 0;
    while (kOne << shift < divisor) ++shift;
    const __uint128_t product = ((kOne << width) + BitsAt(outputs[0], i)) * divisor;
    const __uint128_t power = kOne << (width + shift);
    if (BitsAt(outputs[1], i) != shift || product <= power || product - divisor > power)
      return false;
  }
  return true;
}

}  // namespace

Proof BitCountProof(BitCount count) {
  const auto probes = [](DType dtype, bool thorough) {
    return std::vector<Probe>{{{}, {EdgeValues(dtype, {thorough ? 2001 : 101}, 1)}}};
  };
  const auto holds = [count](const Attributes&, std::span<const Tensor> inputs,
                             std::span<const Tensor> outputs) {
    const int width = 8 * ElementBytes(inputs[0].spec.dtype);
    for (int64_t i = 0; i < inputs[0].spec.elements(); ++i) {
      if (ValueAt(outputs[0], i) != Count(count, BitsAt(inputs[0], i), width)) return false;
    }
    return true;
  };
  return {.probes = probes, .holds = holds, .exact = true};
}

Proof DivisionMagicProof() {
  return {.probes = MagicProbes, .holds = IsLeastMultiplier, .exact = true};
}

}  // namespace linalgd
