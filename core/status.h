// Carries an Error inside absl::Status, and the helpers that build its text.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "core/error.h"
#include "core/tensor.h"

namespace linalgd {

absl::Status ToStatus(const Error& error);
// `status` must not be OK. One that did not come from ToStatus is INTERNAL.
Error ToError(const absl::Status& status);

template <typename... Pieces>
absl::Status Fail(Reason reason, const Pieces&... pieces) {
  return ToStatus(Error(reason, absl::StrCat(pieces...)));
}

// A failure that names a row, a column or an element.
template <typename... Pieces>
absl::Status FailAt(int64_t index, Reason reason, const Pieces&... pieces) {
  Error error(reason, absl::StrCat(pieces...));
  error.index = index;
  return ToStatus(error);
}

// Puts "`context`: " before a failure's text. OK stays OK.
absl::Status InContext(const absl::Status& status, const std::string& context);

// `status` as the failure of one step.
absl::Status AtStep(const absl::Status& status, size_t step, const std::string& op);

// `status` as the failure of one matrix of a stack.
absl::Status AtMatrix(const absl::Status& status, int64_t matrix);

// A user's text in quotes, escaped and cut short, so that it is safe in a log or a header.
std::string Quoted(std::string_view text, size_t max_shown = 80);

// TensorSpec::FindFault as a status.
absl::Status Validate(const TensorSpec& spec);
// The same, and BAD_SHAPE unless the tensor has exactly its spec's bytes.
absl::Status Validate(const Tensor& tensor);
// A validated tensor with uninitialised bytes, or OUT_OF_MEMORY.
absl::StatusOr<Tensor> AllocateTensor(TensorSpec spec);

// For code on the client side, where failures are exceptions.
inline void ThrowIfFailed(const absl::Status& status) {
  if (!status.ok()) throw ToError(status);
}
template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowIfFailed(result.status());
  return *std::move(result);
}

}  // namespace linalgd

#define LINALGD_RETURN_IF_ERROR(expression)                                    \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

#define LINALGD_JOIN_(a, b) a##b
#define LINALGD_UNIQUE_(line) LINALGD_JOIN_(result_on_line_, line)
#define LINALGD_ASSIGN_OR_RETURN(target, expression)                              \
  auto LINALGD_UNIQUE_(__LINE__) = (expression);                                  \
  if (!LINALGD_UNIQUE_(__LINE__).ok()) return LINALGD_UNIQUE_(__LINE__).status(); \
  target = *std::move(LINALGD_UNIQUE_(__LINE__))
