// The ids of resident tensors, which servers and clients work out alike. Hashing reads every byte,
// so keep it off gRPC's threads. If its token is cancelled, it ends early and the id is wrong.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "core/cancel_token.h"
#include "core/tensor.h"

struct evp_md_ctx_st;

namespace linalgd {

// A running hash. A copy goes on by itself. It throws std::bad_alloc if memory runs out.
class Sha256 {
 public:
  Sha256();
  Sha256(const Sha256& other);
  Sha256& operator=(const Sha256&) = delete;
  ~Sha256();

  Sha256& Add(std::string_view bytes, const CancelToken* cancel_token = nullptr);
  std::string Digest() const;  // 32 bytes.

 private:
  evp_md_ctx_st* const context_;
};

// "sha256:" and 64 hex digits, over the dtype, the shape and the bytes.
std::string TensorId(const Tensor& tensor, const CancelToken* cancel_token = nullptr);

// "append:" and 64 hex digits. `tail` has had all the bytes that follow the base's.
std::string AppendId(const std::string& base_id, const TensorSpec& spec, const Sha256& tail);

// Whether it is meant as an id, even if it is cut short or mistyped.
bool HasIdPrefix(std::string_view text);

bool IsTensorId(std::string_view text);

}  // namespace linalgd
