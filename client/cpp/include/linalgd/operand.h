// What a step can read.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include "core/job.h"
#include "tensor_view.h"

namespace linalgd {
namespace sdk {
struct HandleState;
struct Node;
struct Access;
}  // namespace sdk

// Names a tensor that is resident on the server. Copies share their state, and are thread-safe.
//
// A handle from Client::Put or JobBuilder::Keep can restore its tensor, from a private copy of the
// bytes or by computing it again, and does so unnoticed whenever a server lacks it.
class Handle {
 public:
  // These two cannot be restored: if the server lacks them, the call fails with TENSOR_MISSING.
  static Handle FromId(std::string id);
  static Handle Preloaded(std::string name);

  // Empty until the job that keeps it has run. It may change when the tensor is computed again.
  std::string id() const;
  // Known once a job has kept it.
  std::optional<TensorSpec> spec() const;

 private:
  friend struct sdk::Access;
  explicit Handle(std::shared_ptr<sdk::HandleState> state) : state_(std::move(state)) {}

  std::shared_ptr<sdk::HandleState> state_;
};

// An output of a step. It stays on the device unless the job returns it.
struct Symbol {
  std::shared_ptr<const sdk::Node> step;
  int output = 0;
};

// Anything that a step can read. A Tensor's bytes are shared, not copied, so leave them unchanged.
struct Operand {
  Operand(Tensor tensor) : value(std::move(tensor)) {}
  Operand(Handle handle) : value(std::move(handle)) {}
  Operand(Symbol symbol) : value(std::move(symbol)) {}
  template <typename T>
    requires std::is_convertible_v<const T&, TensorView>
  Operand(const T& array) : value(TensorView(array)) {}
  // A scalar, of rank 0. Its type is its dtype: beside float32, write 2.0F.
  template <typename T>
    requires std::is_arithmetic_v<T>
  Operand(T scalar) : value(TensorView(&scalar, Shape{}).Copy()) {}

  std::variant<Tensor, Handle, Symbol, TensorView> value;
};

// The triangle of A as it is stored, before any transpose.
enum class Uplo : uint8_t { kUpper, kLower };

// Throws Error (BAD_ATTRIBUTE) if it is neither.
bool IsLower(Uplo uplo);

}  // namespace linalgd
