#include "kernels/ops/bits.h"

#include <algorithm>
#include <array>

namespace linalgd {
namespace {

// In the order of BitCount.
constexpr auto kNamings = std::to_array<Naming>({
    {"count_ones", "The bits that are 1"},
    {"count_zeros", "The bits that are 0"},
    {"leading_zeros", "The zero bits above the highest 1"},
    {"sign_run", "The bits after the sign bit that equal it, or -1 if all do"},
    {"first_one", "The position of the lowest 1, or -1"},
    {"first_zero", "The position of the lowest 0, or -1"},
});

}  // namespace

std::vector<Op> BitOps() {
  std::vector<Op> ops;
  ops.reserve(kNamings.size() + 1);
  for (const auto& [name, summary] : kNamings) {
    ops.push_back(
        {.info = {name, summary, {"x"}, {"result"}},
         .dtypes = DTypesOfKinds({DTypeKind::kSigned, DTypeKind::kUnsigned}),
         .shape_rule = [](const Attributes&,
                          InputSpecs inputs) { return OneOutput(DType::kInt8, inputs[0].shape); },
         .proof = BitCountProof(BitCountOf(name))});
  }
  ops.push_back({.info = {"division_magic",
                          "The multiplier and shift that divide by each element",
                          {"divisors"},
                          {"magic", "shift"}},
                 .dtypes = {DType::kUint32, DType::kUint64},
                 .shape_rule = [](const Attributes&, InputSpecs inputs) -> OutputSpecs {
                   return std::vector{inputs[0], inputs[0]};
                 },
                 .proof = DivisionMagicProof()});
  return ops;
}

BitCount BitCountOf(std::string_view op) {
  return static_cast<BitCount>(std::ranges::find(kNamings, op, &Naming::name) - kNamings.begin());
}

absl::Status CheckMagicDivisor(uint64_t divisor, int bits, int64_t position) {
  const uint64_t most = (uint64_t{1} << (bits - 1)) - 1;
  if (divisor >= 1 && divisor <= most) return absl::OkStatus();
  return FailAt(position, divisor == 0 ? Reason::kDivideByZero : Reason::kBadRequest, "element ",
                position, " of divisors (from 0) is ", divisor, "; expected 1 to ", most);
}

}  // namespace linalgd
