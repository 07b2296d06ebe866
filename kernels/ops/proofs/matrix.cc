#include "kernels/ops/matrix.h"

#include <algorithm>
#include <cmath>

#include "kernels/ops/proofs/numbers.h"
#include "kernels/ops/solve.h"

namespace linalgd {
namespace {

// Sees the named triangle as a lower one.
TriangleLayout LowerLayout(const Attributes& attributes, const TensorSpec& a, int64_t n) {
  const bool lower = Get<bool>(attributes, "lower");
  return {TriangleAttributes(lower, !lower), a, n};
}

std::vector<Probe> CholeskyProbes(DType dtype, bool thorough) {
  const int64_t n = thorough ? 270 : 9;
  std::vector<Probe> probes;
  for (int variant = 0; variant < 4; ++variant) {
    const Attributes attributes = {{"lower", (variant & 1) != 0}};
    const TensorSpec a{dtype, (variant & 2) != 0 ? Shape{n, n} : Shape{n * (n + 1) / 2}};
    const TriangleLayout layout = LowerLayout(attributes, a, n);
    std::vector<double> entries(a.elements(), NAN);
    for (int64_t i = 0; i < n; ++i) {
      for (int64_t j = 0; j <= i; ++j)
        entries[layout.Offset(i, j)] = 1 / static_cast<double>(1 + i - j);
    }
    const auto entry = [&](int64_t i) { return entries[i]; };
    probes.push_back({attributes, {FromValues(dtype, a.shape, entry)}});
    entries[layout.Offset(n - 2, n - 2)] = variant < 2 ? -1 : NAN;
    probes.push_back({attributes, {FromValues(dtype, a.shape, entry)}, n - 2});
  }
  return probes;
}

// LAPACK's test: the 1-norm of L L' - A is under 30 n eps times A's.
bool MultipliesBack(const Attributes& attributes, std::span<const Tensor> inputs,
                    std::span<const Tensor> outputs) {
  const int64_t n = *OrderOf("a", inputs[0].spec);
  const TriangleLayout given = LowerLayout(attributes, inputs[0].spec, n);
  const TriangleLayout found = LowerLayout(attributes, outputs[0].spec, n);
  std::vector<long double> factor(n * n);
  std::vector<long double> residuals(n + 1);
  std::vector<long double> sizes(n + 1);
  for (int64_t i = 0; i < n; ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      factor[i * n + j] = ValueAt(outputs[0], found.Offset(i, j));
      if (j < i && !found.packed() && BitsAt(outputs[0], found.Offset(j, i)) != 0) return false;
      const long double entry = ValueAt(inputs[0], given.Offset(i, j));
      long double product = 0;
      for (int64_t c = 0; c <= j; ++c) product += factor[i * n + c] * factor[j * n + c];
      if (!std::isfinite(product)) return false;
      residuals[j] += std::abs(product - entry);
      sizes[j] += std::abs(entry);
      residuals[i] += j < i ? std::abs(product - entry) : 0;
      sizes[i] += j < i ? std::abs(entry) : 0;
    }
    if (factor[i * n + i] <= 0) return false;
  }
  return std::ranges::max(residuals) <=
         30 * n * Epsilon(inputs[0].spec.dtype) / 2 * std::ranges::max(sizes);
}

std::vector<Probe> MatmulProbes(DType dtype, bool thorough) {
  const int64_t m = thorough ? 70 : 3;
  return {
      {{}, {Noise(dtype, {m, 33}, 1), Noise(dtype, {33, 5}, 2)}},
      {{{"trans_a", true}, {"trans_b", true}}, {Noise(dtype, {9, m}, 1), Noise(dtype, {4, 9}, 2)}},
      {{}, {Noise(dtype, {m, 33}, 1), Noise(dtype, {33}, 2)}}};
}

bool IsNearProduct(const Attributes& attributes, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs) {
  const auto [trans_a, trans_b, m, k, n] = Product(attributes, inputs[0].spec, inputs[1].spec);
  for (int64_t i = 0; i < m * n; ++i) {
    long double sum = 0;
    long double magnitude = 0;
    for (int64_t j = 0; j < k; ++j) {
      const long double term = ValueAt(inputs[0], trans_a ? j * m + i / n : i / n * k + j) *
                               ValueAt(inputs[1], trans_b ? i % n * k + j : j * n + i % n);
      sum += term;
      magnitude += std::abs(term);
    }
    const long double bound = k * Epsilon(outputs[0].spec.dtype) * magnitude;
    if (!(std::abs(ValueAt(outputs[0], i) - sum) <= bound)) return false;
  }
  return true;
}

std::vector<Probe> DiagonalProbes(DType dtype, bool /*thorough*/) {
  return {{{}, {EdgeValues(dtype, {5, 7}, 1)}},
          {{{"lower", false}}, {EdgeValues(dtype, {21}, 1)}},
          {{{"lower", true}}, {EdgeValues(dtype, {21}, 1)}}};
}

bool IsTheDiagonal(const Attributes& attributes, std::span<const Tensor> inputs,
                   std::span<const Tensor> outputs) {
  const TensorSpec& x = inputs[0].spec;
  const int64_t n = outputs[0].spec.elements();
  for (int64_t i = 0, at = 0; i < n; ++i) {
    if (BitsAt(outputs[0], i) != BitsAt(inputs[0], at)) return false;
    at += x.rank() == 2 ? x.shape[1] + 1 : Get<bool>(attributes, "lower") ? n - i : i + 2;
  }
  return true;
}

}  // namespace

Proof CholeskyProof() { return {.probes = CholeskyProbes, .holds = MultipliesBack}; }
Proof MatmulProof() { return {.probes = MatmulProbes, .holds = IsNearProduct}; }
Proof DiagonalProof() { return {.probes = DiagonalProbes, .holds = IsTheDiagonal, .exact = true}; }

}  // namespace linalgd
