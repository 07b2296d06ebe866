// A failure as clients see it. A plain value; the SDK throws it, and the server carries it inside
// absl::Status (see status.h).
#pragma once

#include <cstdint>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace linalgd {

// gRPC's status codes, with their numbers.
enum class Code : uint8_t {
  kOk = 0,
  kCancelled = 1,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kPermissionDenied = 7,
  kResourceExhausted = 8,
  kFailedPrecondition = 9,
  kUnimplemented = 12,
  kInternal = 13,
  kUnavailable = 14,
  kDataLoss = 15,
  kUnauthenticated = 16,
};

enum class Reason : uint8_t {
  kBadRequest,
  kBadShape,
  kBadDtype,
  kBadAttribute,
  kSingular,
  kNotPositiveDefinite,
  kDivideByZero,
  kTensorMissing,
  kTooLarge,
  kOutOfMemory,
  kQueueFull,
  kDraining,
  kDeviceLost,
  kUnknownField,
  kUnknownOp,
  kBadToken,
  kNotAdmin,
  kExpired,
  kCancelled,
  kInternal,
  kUnreachable,  // Made by clients only: no server could be reached.
  kNotConverged,
  kDiskFull,
  kNoDataDir,
  kTensorCorrupt,
};

std::vector<Reason> ServerReasons();
const char* Name(Reason reason);  // "BAD_SHAPE"
const char* Name(Code code);      // "INVALID_ARGUMENT"
Code CodeOf(Reason reason);
std::optional<Reason> ParseReason(std::string_view name);

// What a client suspects when it cannot reach a server.
enum class Cause : uint8_t {
  kUnknown,  // Most likely no server is running there.
  kTls,
  kProxy,
};

struct Error : std::exception {
  Error(Reason why, std::string text) : reason(why), message(std::move(text)) {}

  Code code() const { return CodeOf(reason); }
  const char* what() const noexcept override { return message.c_str(); }

  Reason reason;
  std::string message;
  std::optional<int> step;           // The step at fault, from 0.
  std::optional<int64_t> index;      // Of the first bad pivot, divisor or index.
  std::vector<std::string> missing;  // The ids and names that could not be had.
  Cause cause = Cause::kUnknown;     // For kUnreachable.
  std::optional<int64_t> matrix;     // In a stack, the flat position of the first bad one.
  std::string job_id;                // If a job failed on a server, its id in that server's log.
};

}  // namespace linalgd
