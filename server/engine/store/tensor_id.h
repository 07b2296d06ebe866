// Content ids of resident tensors.
#pragma once

#include <string>

#include "core/cancel_token.h"
#include "core/tensor.h"

namespace linalgd {

// "sha256:" and 64 hex digits, over the dtype, the shape and the bytes. It reads the whole tensor,
// so keep it off gRPC's threads. If the token is cancelled, it ends early and the id is wrong.
std::string TensorId(const Tensor& tensor, const CancelToken* cancel_token = nullptr);

}  // namespace linalgd
