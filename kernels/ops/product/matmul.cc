#include "kernels/ops/product/matmul.h"

#include <cmath>

#include "kernels/ops/families.h"
#include "kernels/ops/stack.h"

namespace linalgd {
namespace {

// BLAS counts in 32 bits.
constexpr int64_t kMaxProductSize = INT32_MAX;

absl::Status CheckFactor(const char* name, const TensorSpec& factor) {
  if (factor.rank() == 0) {
    return Fail(Reason::kBadShape, name, " has shape ", ToString(factor.shape),
                "; expected rank 1 or more");
  }
  if (std::ranges::max(factor.shape) <= kMaxProductSize) return absl::OkStatus();
  return Fail(Reason::kTooLarge, name, " has shape ", ToString(factor.shape),
              "; no size may exceed ", kMaxProductSize);
}

OutputSpecs ShapeRule(const Attributes& attributes, InputSpecs inputs) {
  const TensorSpec& a = inputs[0];
  const TensorSpec& b = inputs[1];
  LINALGD_RETURN_IF_ERROR(RequireSameDType("b", b, "a", a));
  LINALGD_RETURN_IF_ERROR(CheckFactor("a", a));
  LINALGD_RETURN_IF_ERROR(CheckFactor("b", b));
  const Product product(attributes, a, b);
  if (const int64_t rows = b.shape[product.trans_b ? 1 : 0]; rows != product.k) {
    return Fail(Reason::kBadShape, "a has shape ", ToString(a.shape), " and b ", ToString(b.shape),
                ", so after any transpose a has ", product.k, " columns and b has ", rows,
                " rows; expected as many");
  }
  Shape shape;
  if (a.rank() == 2) shape.push_back(product.m);
  if (b.rank() == 2) shape.push_back(product.n);
  return OneOutput(a.dtype, std::move(shape));
}

Cost ProductCost(const Attributes& attributes, InputSpecs inputs) {
  return {static_cast<double>(inputs[0].elements()) * Product(attributes, inputs[0], inputs[1]).n};
}

// Each entry must be within k roundings of its terms' magnitudes, which any order of summation is.
template <typename T>
Verdict JudgeProduct(const FinishedStep& step, Sampler& sampler) {
  using Wide = Wider<T>::Type;
  const Product product(step.attributes, step.inputs[0].spec, step.inputs[1].spec);
  const T* const a = step.inputs[0].values<T>().data();
  const T* const b = step.inputs[1].values<T>().data();
  const T* const result = step.outputs[0].values<T>().data();
  return sampler.Each(product.m * product.n, product.k, [&](int64_t i) {
    const auto [trans_a, trans_b, m, k, n] = product;
    const T* const row = a + (trans_a ? i / n : i / n * k);
    const T* const column = b + (trans_b ? i % n * k : i % n);
    Wide sum = 0;
    Wide magnitude = 0;
    for (int64_t j = 0; j < k && !sampler.cancelled(); ++j) {
      const Wide term = Wide{row[trans_a ? j * m : j]} * column[trans_b ? j : j * n];
      sum += term;
      magnitude += std::abs(term);
    }
    if (!(magnitude < Wider<T>::kSafeSum)) return Verdict::kSkipped;
    if (!(std::abs(result[i] - sum) <= k * (Wider<T>::kEpsilon * magnitude + Wider<T>::kLeast)))
      return Verdict::kFail;
    // Beyond this the bound is wider than a typical entry, so keeping to it shows nothing.
    return k * std::sqrt(k) * Wider<T>::kEpsilon < 1 ? Verdict::kPass : Verdict::kSkipped;
  });
}

Verdict Judge(const FinishedStep& step, Sampler& sampler) {
  return WithRealType(step.inputs[0].spec.dtype,
                      [&]<typename T>(T) { return JudgeProduct<T>(step, sampler); });
}

std::vector<TestCase> Cases(DType dtype, bool thorough) {
  std::vector<TestCase> cases;
  const auto add = [&](int variant, int64_t m, int64_t k, int64_t n) {
    const bool trans_a = (variant & 1) != 0;
    const bool trans_b = (variant & 2) != 0;
    cases.push_back({{{"trans_a", trans_a}, {"trans_b", trans_b}},
                     {Noise(dtype, trans_a ? Shape{k, m} : Shape{m, k}, 1),
                      Noise(dtype, trans_b ? Shape{n, k} : Shape{k, n}, 2)}});
  };
  for (int variant = 0; variant < 4; ++variant) {
    add(variant, 5, 7, 6 - variant);
    add(variant, 19, 33, 21);
    add(variant, 37, 33, 1);
    add(variant, 1, 33, 37);
    add(variant, 3, 2100, 2);  // Longer than a tile.
    if (thorough || variant == 0) add(variant, 230, 170, 250);
  }
  add(0, 2, 0, 3);
  // Subnormal factors and results, which a matrix unit might flush.
  cases.push_back({{}, {Noise(dtype, {3, 5}, 1, 0x1p-130), Noise(dtype, {5, 2}, 2)}});
  return cases;
}

}  // namespace

std::vector<Op> MatmulOps() {
  return {OverStacks({.info = {"matmul",
                               "Multiplies matrices or vectors, as NumPy's @ does",
                               {"a", "b"},
                               {"result"},
                               {{"trans_a", false}, {"trans_b", false}}},
                      .dtypes = {DType::kFloat32, DType::kFloat64},
                      .shape_rule = ShapeRule,
                      .cost = ProductCost,
                      .reference = {Cases, Judge}},
                     {2, 2})};
}

Product::Product(const Attributes& attributes, const TensorSpec& a, const TensorSpec& b)
    : trans_a(a.rank() == 2 && Get<bool>(attributes, "trans_a")),
      trans_b(b.rank() == 2 && Get<bool>(attributes, "trans_b")),
      m(a.rank() == 2 ? a.shape[trans_a ? 1 : 0] : 1),
      k(trans_a ? a.shape.front() : a.shape.back()),
      n(b.rank() == 2 ? b.shape[trans_b ? 0 : 1] : 1) {}

}  // namespace linalgd
