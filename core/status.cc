#include "core/status.h"

#include <optional>

#include "absl/strings/cord.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"

namespace linalgd {
namespace {

constexpr const char* kReasonKey = "linalgd/reason";
constexpr const char* kStepKey = "linalgd/step";
constexpr const char* kIndexKey = "linalgd/index";
constexpr const char* kMatrixKey = "linalgd/matrix";
constexpr const char* kJobKey = "linalgd/job";
constexpr const char* kMissingKey = "linalgd/missing/";

std::optional<std::string> Payload(const absl::Status& status, const std::string& key) {
  const auto payload = status.GetPayload(key);
  if (!payload.has_value()) return std::nullopt;
  return std::string(*payload);
}

template <typename Integer>
std::optional<Integer> IntegerPayload(const absl::Status& status, const char* key) {
  Integer value = 0;
  if (!absl::SimpleAtoi(Payload(status, key).value_or(""), &value)) return std::nullopt;
  return value;
}

}  // namespace

absl::Status ToStatus(const Error& error) {
  absl::Status status(static_cast<absl::StatusCode>(error.code()), error.message);
  // From a view: Clang and GCC name the constructor from a temporary string differently.
  const auto set = [&](absl::string_view key, absl::string_view text) {
    status.SetPayload(key, absl::Cord(text));
  };
  set(kReasonKey, Name(error.reason));
  if (error.step) set(kStepKey, absl::StrCat(*error.step));
  if (error.index) set(kIndexKey, absl::StrCat(*error.index));
  if (error.matrix) set(kMatrixKey, absl::StrCat(*error.matrix));
  if (!error.job_id.empty()) set(kJobKey, error.job_id);
  for (size_t i = 0; i < error.missing.size(); ++i)
    set(absl::StrCat(kMissingKey, i), error.missing[i]);
  return status;
}

Error ToError(const absl::Status& status) {
  Error error(ParseReason(Payload(status, kReasonKey).value_or("")).value_or(Reason::kInternal),
              std::string(status.message()));
  error.step = IntegerPayload<int>(status, kStepKey);
  error.index = IntegerPayload<int64_t>(status, kIndexKey);
  error.matrix = IntegerPayload<int64_t>(status, kMatrixKey);
  error.job_id = Payload(status, kJobKey).value_or("");
  while (auto name = Payload(status, absl::StrCat(kMissingKey, error.missing.size()))) {
    error.missing.push_back(*std::move(name));
  }
  return error;
}

absl::Status InContext(const absl::Status& status, const std::string& context) {
  if (status.ok()) return status;
  Error error = ToError(status);
  error.message = absl::StrCat(context, ": ", error.message);
  return ToStatus(error);
}

absl::Status AtStep(const absl::Status& status, size_t step, const std::string& op) {
  if (status.ok()) return status;
  Error error = ToError(InContext(status, absl::StrCat("step ", step, " ", Quoted(op))));
  error.step = static_cast<int>(step);
  return ToStatus(error);
}

absl::Status AtMatrix(const absl::Status& status, int64_t matrix) {
  if (status.ok()) return status;
  Error error = ToError(InContext(status, absl::StrCat("matrix ", matrix, " of the stack")));
  error.matrix = matrix;
  return ToStatus(error);
}

std::string Quoted(std::string_view text, size_t max_shown) {
  const std::string escaped = absl::CHexEscape(std::string(text.substr(0, max_shown + 1)));
  return absl::StrCat("'", escaped.substr(0, max_shown), escaped.size() > max_shown ? "...'" : "'");
}

absl::Status Validate(const TensorSpec& spec) {
  const std::optional<Error> fault = spec.FindFault();
  return fault ? ToStatus(*fault) : absl::OkStatus();
}

absl::Status Validate(const Tensor& tensor) {
  LINALGD_RETURN_IF_ERROR(Validate(tensor.spec));
  if (tensor.bytes.size() == tensor.spec.bytes()) return absl::OkStatus();
  return Fail(Reason::kBadShape, "data has ", tensor.bytes.size(), " bytes; expected ",
              tensor.spec.bytes(), " for ", ToString(tensor.spec));
}

absl::StatusOr<Tensor> AllocateTensor(TensorSpec spec) {
  LINALGD_RETURN_IF_ERROR(Validate(spec));
  std::optional<Bytes> bytes = Bytes::Allocate(spec.bytes());
  if (!bytes) {
    return Fail(Reason::kOutOfMemory, "the system refused ", spec.bytes(), " bytes for ",
                ToString(spec));
  }
  return Tensor{std::move(spec), *std::move(bytes)};
}

}  // namespace linalgd
