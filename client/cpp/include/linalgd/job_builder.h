// Describes a job of several steps, which Client::Run sends in one round trip.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "operations.h"

namespace linalgd {

struct SolveOptions {
  bool trans = false;
  bool unit_diagonal = false;
  bool check_singular = true;  // If false, a zero pivot gives infinities and NaNs, not an error.
};

struct ArgOptions {
  int64_t axis = -1;
  DType index_dtype = DType::kInt64;
  bool values = false;  // Also produce the element at each index.
};

struct KeepOptions {
  // Also write it to the server's data folder. The handle then holds no copy.
  bool durable = false;
};

template <typename T>
struct Extremes {
  T indices;
  std::optional<T> values;
};

// Not thread-safe. It copies each view as it is added, so the caller's memory is free again at
// once. A builder may be run many times. Mistakes are reported when it is run.
class JobBuilder : public Operations<JobBuilder, Symbol> {
 public:
  // Any operation of the server's catalog.
  std::vector<Symbol> Call(std::string op, std::vector<Operand> inputs, Attributes attributes = {},
                           int outputs = 1);

  // `a` is full, [n,n], or packed as in BLAS, [n(n+1)/2]. `b` is [n] or [n,k].
  Symbol SolveTriangular(Operand a, Operand b, Uplo uplo, const SolveOptions& options = {});
  Extremes<Symbol> ArgMin(Operand x, const ArgOptions& options = {});
  Extremes<Symbol> ArgMax(Operand x, const ArgOptions& options = {});

  // Appends it to Result::tensors.
  void Return(Operand value);
  // Makes it resident when the job has run.
  Handle Keep(Operand value, const KeepOptions& options = {});
  // Keeps `parent` with more rows. It costs what the rows cost, and `parent` stays as it is.
  Handle Append(Operand parent, Operand rows, const KeepOptions& options = {});

 private:
  friend struct sdk::Access;

  std::vector<std::shared_ptr<const sdk::Node>> steps_;
  std::vector<Operand> returns_;
  std::vector<Handle> keeps_;
  std::vector<Operand> kept_values_;
};

}  // namespace linalgd
