#include "proto/codec.h"

namespace linalgd::wire {
namespace {

// gRPC turns a status with oversized trailers into another error, so we stay under 4 KiB. The text
// travels three times, and is ASCII, so it may be cut anywhere.
constexpr size_t kMaxTextBytes = 400;
constexpr int kMaxMissing = 40;
constexpr size_t kMaxMissingBytes = 71;  // The length of an id.

// For a failure that gRPC itself reported.
Reason ReasonFor(int code) {
  switch (static_cast<Code>(code)) {
    case Code::kCancelled:
      return Reason::kCancelled;
    case Code::kInvalidArgument:
      return Reason::kBadRequest;
    case Code::kDeadlineExceeded:
      return Reason::kExpired;
    case Code::kPermissionDenied:
      return Reason::kNotAdmin;
    case Code::kResourceExhausted:
      return Reason::kTooLarge;
    case Code::kUnimplemented:
      return Reason::kUnknownOp;
    case Code::kUnavailable:
      return Reason::kUnreachable;
    case Code::kUnauthenticated:
      return Reason::kBadToken;
    default:
      return Reason::kInternal;
  }
}

}  // namespace

Error DecodeError(const v1::Error& message) {
  Error error(ParseReason(message.reason()).value_or(ReasonFor(message.code())), message.message());
  if (message.has_step()) error.step = message.step();
  if (message.has_index()) error.index = message.index();
  if (message.has_matrix()) error.matrix = message.matrix();
  error.job_id = message.job_id();
  error.missing.assign(message.missing().begin(), message.missing().end());
  return error;
}

void EncodeError(const Error& error, v1::Error* message) {
  message->set_code(static_cast<int>(error.code()));
  message->set_reason(Name(error.reason));
  message->set_message(error.message.substr(0, kMaxTextBytes));
  if (error.step) message->set_step(*error.step);
  if (error.index) message->set_index(*error.index);
  if (error.matrix) message->set_matrix(*error.matrix);
  message->set_job_id(error.job_id);
  for (const std::string& name : error.missing) {
    if (message->missing_size() == kMaxMissing) break;
    message->add_missing(
        name.size() <= kMaxMissingBytes ? name : Quoted(name).substr(0, kMaxMissingBytes));
  }
}

Error DecodeStatus(const StatusParts& status) {
  v1::Status envelope;
  v1::Error detail;
  if (envelope.ParseFromString(status.details) && envelope.details_size() > 0 &&
      envelope.details(0).UnpackTo(&detail)) {
    return DecodeError(detail);
  }
  return {ReasonFor(status.code), status.text};
}

StatusParts EncodeStatus(const Error& error) {
  v1::Error detail;
  EncodeError(error, &detail);
  v1::Status envelope;
  envelope.set_code(detail.code());
  envelope.set_message(absl::StrCat(detail.reason(), ": ", detail.message()));
  static_cast<void>(envelope.add_details()->PackFrom(detail));  // Fails only past 2 GiB.
  return {envelope.code(), envelope.message(), envelope.SerializeAsString()};
}

}  // namespace linalgd::wire
