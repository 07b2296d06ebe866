#include <cmath>
#include <limits>
#include <random>
#include <utility>

#include "kernels/ops/proofs/numbers.h"
#include "kernels/ops/solve.h"

namespace linalgd {
namespace {

// Well conditioned, with NaN wherever the solve must not read.
Probe RandomSystem(DType dtype, int variant, int64_t n, int64_t columns) {
  std::minstd_rand random(variant + 1);
  const auto noise = [&](int64_t /*position*/ = 0) {
    return std::uniform_real_distribution<double>(-1, 1)(random);
  };
  const Attributes attributes = {{"lower", (variant & 1) != 0},
                                 {"trans", (variant & 2) != 0},
                                 {"unit_diagonal", (variant & 4) != 0}};
  const TensorSpec a{dtype, (variant & 8) != 0 ? Shape{n, n} : Shape{n * (n + 1) / 2}};
  const TriangleLayout layout(attributes, a, n);
  std::vector<double> entries(a.elements(), std::numeric_limits<double>::quiet_NaN());
  for (int64_t row = 0; row < n; ++row) {
    for (int64_t column = layout.forward() ? 0 : row + 1; column < (layout.forward() ? row : n);
         ++column) {
      entries[layout.Offset(row, column)] = noise() / static_cast<double>(n);
    }
    if (!layout.unit_diagonal()) entries[layout.Offset(row, row)] = 1.5 + noise() / 2;
  }
  return {attributes,
          {FromValues(dtype, a.shape, [&](int64_t i) { return entries[i]; }),
           FromValues(dtype, {n, columns}, noise)}};
}

std::vector<Probe> Probes(DType dtype, bool thorough) {
  const auto vector = [&](std::vector<double> values) {
    return FromValues(dtype, {std::ssize(values)}, [&](int64_t i) { return values[i]; });
  };
  const Attributes upper = {{"lower", false}};
  std::vector<Probe> probes = {{upper, {vector({0x1p-140}), vector({0x1p-139})}},
                               {upper, {vector({0x1p20}), vector({0x1p-120})}},
                               {upper, {vector({1, 1, 0}), vector({1, 1})}, 1}};
  // Long enough for the paths that accelerators keep for long lines, as columns and as rows.
  for (const int variant : {0, 2}) probes.push_back(RandomSystem(dtype, variant, 260, 1));
  for (int variant = 0; variant < 16; ++variant) {
    probes.push_back(RandomSystem(dtype, variant, 21, 2));
    if (thorough) probes.push_back(RandomSystem(dtype, variant, 300, 9));
    // Past every back end's panel, in each of the four ways that lines can run.
    if (thorough && variant < 4) probes.push_back(RandomSystem(dtype, variant, 2100, 1));
  }
  return probes;
}

// The reference BLAS's test: each row's residual is a few roundings of the terms that made it.
bool HasSmallResidual(const Attributes& attributes, std::span<const Tensor> inputs,
                      std::span<const Tensor> outputs) {
  const TensorSpec& b = inputs[1].spec;
  const int64_t n = b.shape[0];
  const int64_t columns = RightHandSides(b);
  const TriangleLayout layout(attributes, inputs[0].spec, n);
  const long double bound = Epsilon(b.dtype) * std::max<int64_t>(16, n);
  for (int64_t i = 0; i < b.elements(); ++i) {
    const int64_t row = i / columns;
    long double sum = 0;
    long double magnitude = 0;
    for (int64_t j = layout.forward() ? 0 : row; j < (layout.forward() ? row + 1 : n); ++j) {
      const long double entry =
          j == row && layout.unit_diagonal() ? 1 : ValueAt(inputs[0], layout.Offset(row, j));
      const long double term = entry * ValueAt(outputs[0], j * columns + i % columns);
      sum += term;
      magnitude += std::abs(term);
    }
    if (!std::isfinite(sum) || std::abs(sum - ValueAt(inputs[1], i)) > bound * magnitude)
      return false;
  }
  return true;
}

std::vector<Probe> ChoSolveProbes(DType dtype, bool thorough) {
  std::vector<Probe> probes = {
      {{{"lower", false}},
       {FromValues(dtype, {3}, [](int64_t i) { return i < 2 ? 1 : 0; }), Noise(dtype, {2}, 1)},
       1}};
  for (const int variant : {0, 1, 8, 9}) {
    probes.push_back(RandomSystem(dtype, variant, thorough ? 300 : 21, 2));
    probes.back().attributes = {{"lower", (variant & 1) != 0}};
  }
  return probes;
}

// The same test for the two triangles together, with the bounds of both solves.
bool UndoesBothSolves(const Attributes& attributes, std::span<const Tensor> inputs,
                      std::span<const Tensor> outputs) {
  const TensorSpec& b = inputs[1].spec;
  const int64_t n = b.shape[0];
  const int64_t columns = RightHandSides(b);
  const auto [first, second] = ChoSolvePhases(attributes);
  for (int64_t column = 0; column < columns; ++column) {
    std::vector<std::pair<long double, long double>> terms(n);  // Each sum and its magnitude.
    for (int64_t i = 0; i < n; ++i) {
      const long double x = ValueAt(outputs[0], i * columns + column);
      terms[i] = {x, std::abs(x)};
    }
    for (const Attributes& phase : {second, first}) {
      const TriangleLayout layout(phase, inputs[0].spec, n);
      const auto factors = std::exchange(terms, decltype(terms)(n));
      for (int64_t i = 0; i < n; ++i) {
        for (int64_t j = layout.forward() ? 0 : i; j < (layout.forward() ? i + 1 : n); ++j) {
          const long double entry = ValueAt(inputs[0], layout.Offset(i, j));
          terms[i].first += entry * factors[j].first;
          terms[i].second += std::abs(entry) * factors[j].second;
        }
      }
    }
    for (int64_t i = 0; i < n; ++i) {
      const long double bound = 2 * Epsilon(b.dtype) * std::max<int64_t>(16, n) * terms[i].second;
      const long double residual = terms[i].first - ValueAt(inputs[1], i * columns + column);
      if (!std::isfinite(residual) || std::abs(residual) > bound) return false;
    }
  }
  return true;
}

}  // namespace

Proof SolveProof() { return {.probes = Probes, .holds = HasSmallResidual}; }
Proof ChoSolveProof() { return {.probes = ChoSolveProbes, .holds = UndoesBothSolves}; }

}  // namespace linalgd
