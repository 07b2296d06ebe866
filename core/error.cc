#include "core/error.h"

#include <array>

namespace linalgd {
namespace {

struct ReasonRow {
  const char* name;
  Code code;
};

using enum Code;

// In the order of the enum.
constexpr auto kReasonRows = std::to_array<ReasonRow>({
    {"BAD_REQUEST", kInvalidArgument},
    {"BAD_SHAPE", kInvalidArgument},
    {"BAD_DTYPE", kInvalidArgument},
    {"BAD_ATTRIBUTE", kInvalidArgument},
    {"SINGULAR", kInvalidArgument},
    {"NOT_POSITIVE_DEFINITE", kInvalidArgument},
    {"DIVIDE_BY_ZERO", kInvalidArgument},
    {"TENSOR_MISSING", kNotFound},
    {"TOO_LARGE", kResourceExhausted},
    {"OUT_OF_MEMORY", kResourceExhausted},
    {"QUEUE_FULL", kUnavailable},
    {"DRAINING", kUnavailable},
    {"DEVICE_LOST", kUnavailable},
    {"UNKNOWN_FIELD", kUnimplemented},
    {"UNKNOWN_OP", kUnimplemented},
    {"BAD_TOKEN", kUnauthenticated},
    {"NOT_ADMIN", kPermissionDenied},
    {"EXPIRED", kDeadlineExceeded},
    {"CANCELLED", kCancelled},
    {"INTERNAL", kInternal},
    {"UNREACHABLE", kUnavailable},
    {"NOT_CONVERGED", kInvalidArgument},
    {"DISK_FULL", kResourceExhausted},
    {"NO_DATA_DIR", kFailedPrecondition},
    {"TENSOR_CORRUPT", kDataLoss},
});
static_assert(kReasonRows.size() == static_cast<size_t>(Reason::kTensorCorrupt) + 1);

}  // namespace

std::vector<Reason> ServerReasons() {
  std::vector<Reason> reasons;
  for (size_t i = 0; i < kReasonRows.size(); ++i) {
    const auto reason = static_cast<Reason>(i);
    if (reason != Reason::kUnreachable) reasons.push_back(reason);
  }
  return reasons;
}

const char* Name(Reason reason) { return kReasonRows.at(static_cast<size_t>(reason)).name; }
Code CodeOf(Reason reason) { return kReasonRows.at(static_cast<size_t>(reason)).code; }

const char* Name(Code code) {
  switch (code) {
    case kOk:
      return "OK";
    case kCancelled:
      return "CANCELLED";
    case kInvalidArgument:
      return "INVALID_ARGUMENT";
    case kDeadlineExceeded:
      return "DEADLINE_EXCEEDED";
    case kNotFound:
      return "NOT_FOUND";
    case kPermissionDenied:
      return "PERMISSION_DENIED";
    case kResourceExhausted:
      return "RESOURCE_EXHAUSTED";
    case kFailedPrecondition:
      return "FAILED_PRECONDITION";
    case kDataLoss:
      return "DATA_LOSS";
    case kUnimplemented:
      return "UNIMPLEMENTED";
    case kInternal:
      return "INTERNAL";
    case kUnavailable:
      return "UNAVAILABLE";
    case kUnauthenticated:
      return "UNAUTHENTICATED";
  }
  return "UNKNOWN";
}

std::optional<Reason> ParseReason(std::string_view name) {
  for (size_t i = 0; i < kReasonRows.size(); ++i) {
    if (name == kReasonRows[i].name) return static_cast<Reason>(i);
  }
  return std::nullopt;
}

}  // namespace linalgd
