#include "kernels/ops/bits/bits.h"
#include "kernels/ops/families.h"

#include <algorithm>
#include <array>

namespace linalgd {
namespace {

// A word's binary digits as text, least significant first.
using Digits = std::string_view;

int64_t Position(size_t found) { return static_cast<int64_t>(found); }  // npos is -1.

struct BitCount {
  const char* name;
  const char* summary;
  int64_t (*count)(Digits);
};

constexpr auto kCounts = std::to_array<BitCount>({
    {"count_ones", "Counts each integer's set bits. A negative number is read in two's complement",
     [](Digits x) -> int64_t { return std::ranges::count(x, '1'); }},
    {"count_zeros", "Counts each integer's clear bits",
     [](Digits x) -> int64_t { return std::ranges::count(x, '0'); }},
    {"leading_zeros", "Counts the clear bits above each integer's highest set bit",
     [](Digits x) -> int64_t { return std::ssize(x) - 1 - Position(x.rfind('1')); }},
    {"sign_run", "Counts the run of bits after the top bit that equal it, or gives -1 if all do",
     [](Digits x) -> int64_t {
       const int64_t differing = Position(x.find_last_not_of(x.back()));
       return differing < 0 ? -1 : std::ssize(x) - 2 - differing;
     }},
    {"first_one", "Finds each integer's lowest set bit, from 0, or gives -1 if it has none",
     [](Digits x) { return Position(x.find('1')); }},
    {"first_zero", "Finds each integer's lowest clear bit, from 0, or gives -1 if it has none",
     [](Digits x) { return Position(x.find('0')); }},
});

Verdict JudgeCount(const BitCount& row, const FinishedStep& step, Sampler& sampler) {
  const int width = 8 * ElementBytes(step.inputs[0].spec.dtype);
  const Reader x(step.inputs[0]);
  const Reader result(step.outputs[0]);
  std::string digits(width, '0');
  return sampler.Each(step.inputs[0].spec.elements(), width / 4, [&](int64_t i) {
    const uint64_t word = x.Bits(i);
    for (int bit = 0; bit < width; ++bit) digits[bit] = (word >> bit & 1) != 0 ? '1' : '0';
    return PassIf(result.Integer(i) == row.count(digits));
  });
}

std::vector<TestCase> CountCases(DType dtype, bool thorough) {
  return {{{}, {EdgeValues(dtype, {thorough ? 2001 : 101}, 1)}}};
}

// 2^W + magic is the least multiplier whose product with the divisor exceeds 2^(W + shift).
Verdict JudgeMagic(const FinishedStep& step, Sampler& sampler) {
  constexpr __uint128_t kOne = 1;
  const int width = 8 * ElementBytes(step.inputs[0].spec.dtype);
  const Reader divisors(step.inputs[0]);
  const Reader magics(step.outputs[0]);
  const Reader shifts(step.outputs[1]);
  return sampler.Each(step.inputs[0].spec.elements(), width / 4, [&](int64_t i) {
    const uint64_t divisor = divisors.Bits(i);
    uint64_t shift = 0;
    while (kOne << shift < divisor) ++shift;
    const __uint128_t product = ((kOne << width) + magics.Bits(i)) * divisor;
    const __uint128_t power = kOne << (width + shift);
    return PassIf(shifts.Bits(i) == shift && product > power && product - divisor <= power);
  });
}

std::vector<TestCase> MagicCases(DType dtype, bool thorough) {
  const Tensor edges = EdgeValues(dtype, {thorough ? 2000 : 100}, 1);
  const uint64_t sign = uint64_t{1} << (8 * ElementBytes(dtype) - 1);
  const auto valid = [&](int64_t i) { return std::max<uint64_t>(Reader(edges).Bits(i) % sign, 1); };
  return {{{}, {FromBits(dtype, edges.spec.shape, valid)}},
          {{}, {FromBits(dtype, {3}, [&](int64_t i) { return sign - 1 + i; })}, 1}};
}

}  // namespace

std::vector<Op> BitOps() {
  std::vector<Op> ops;
  ops.reserve(kCounts.size() + 1);
  for (const BitCount& row : kCounts) {
    ops.push_back(
        {.info = {row.name, row.summary, {"x"}, {"result"}},
         .dtypes = DTypesOfKinds({DTypeKind::kSigned, DTypeKind::kUnsigned}),
         .shape_rule = [](const Attributes&,
                          InputSpecs inputs) { return OneOutput(DType::kInt8, inputs[0].shape); },
         .reference = {CountCases, std::bind_front(JudgeCount, row), /*exact=*/true}});
  }
  ops.push_back({.info = {"division_magic",
                          "Finds the multiplier and the shift that divide by each element",
                          {"divisors"},
                          {"magic", "shift"}},
                 .dtypes = {DType::kUint32, DType::kUint64},
                 .shape_rule = [](const Attributes&, InputSpecs inputs) -> OutputSpecs {
                   return std::vector{inputs[0], inputs[0]};
                 },
                 .reference = {MagicCases, JudgeMagic, /*exact=*/true}});
  return ops;
}

absl::Status CheckMagicDivisor(uint64_t divisor, int bits, int64_t position) {
  const uint64_t most = (uint64_t{1} << (bits - 1)) - 1;
  if (divisor >= 1 && divisor <= most) return absl::OkStatus();
  return FailAt(position, divisor == 0 ? Reason::kDivideByZero : Reason::kBadRequest, "element ",
                position, " of divisors (from 0) is ", divisor, "; expected 1 to ", most);
}

}  // namespace linalgd
