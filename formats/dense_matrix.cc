#include "formats/dense_matrix.h"

#include <algorithm>

namespace linalgd::formats {
namespace {

__int128 Widened(Number integer) {
  const auto* as_signed = std::get_if<int64_t>(&integer);
  return as_signed != nullptr ? __int128{*as_signed} : __int128{std::get<uint64_t>(integer)};
}

std::optional<Number> Narrowed(__int128 integer) {
  if (integer == static_cast<int64_t>(integer)) return static_cast<int64_t>(integer);
  if (integer == static_cast<uint64_t>(integer)) return static_cast<uint64_t>(integer);
  return std::nullopt;
}

std::optional<Number> Sum(Number a, Number b) {
  if (const auto* real = std::get_if<double>(&a)) return *real + std::get<double>(b);
  return Narrowed(Widened(a) + Widened(b));
}

}  // namespace

DenseMatrix::DenseMatrix(DType dtype, int64_t rows, int64_t columns, const Limit& limit)
    : tensor_(limit.Allocate({dtype, {rows, columns}})) {
  std::fill_n(tensor_.bytes.data(), tensor_.bytes.size(), std::byte{0});
}

bool DenseMatrix::Contains(int64_t row, int64_t column) const {
  return row >= 0 && row < tensor_.spec.shape[0] && column >= 0 && column < tensor_.spec.shape[1];
}

bool DenseMatrix::Add(int64_t row, int64_t column, int part, Number number) {
  const int64_t position = (row * tensor_.spec.shape[1] + column) * parts() + part;
  const Number before = GetNumber(tensor_, position);
  // Not a sum, which would lose the sign of -0.
  if (std::visit([](auto value) { return value == 0; }, before))
    return SetNumber(tensor_, position, number);
  ++repeats_;
  if (tensor_.spec.dtype == DType::kBool) return true;
  const std::optional<Number> sum = Sum(before, number);
  return sum && SetNumber(tensor_, position, *sum);
}

std::optional<Number> Negated(Number number) {
  if (const auto* real = std::get_if<double>(&number)) return 0.0 - *real;
  return Narrowed(-Widened(number));
}

}  // namespace linalgd::formats
