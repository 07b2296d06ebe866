// The handlers take raw bytes, because gRPC's own parsing reports a bad request as UNIMPLEMENTED,
// or on a stream as a clean end.
#pragma once

#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "proto/codec.h"
#include "proto/screen.h"
#include "server/engine/engine.h"

namespace linalgd {

// Leaves `bytes` uncompressed, or fails with TOO_LARGE past `limit`. gRPC would inflate a message
// whole before it looked at the size.
absl::Status Inflate(grpc::ByteBuffer& bytes, int64_t limit);

struct Parsed : wire::Screening {
  Lease growth;  // Keep it as long as the message.
};

// `message` is filled only if the status is OK.
Parsed Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message, int64_t limit,
             Engine& engine);

inline grpc::ByteBuffer Adopt(std::string bytes) {
  auto* owned = new std::string(std::move(bytes));
  const grpc::Slice slice(
      owned->data(), owned->size(), [](void* text) { delete static_cast<std::string*>(text); },
      owned);
  return {&slice, 1};
}

inline grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  return Adopt(message.SerializeAsString());
}

inline grpc::Status ToGrpcStatus(const absl::Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const wire::StatusParts parts = wire::EncodeStatus(ToError(status));
  return {static_cast<grpc::StatusCode>(parts.code), parts.text, parts.details};
}

}  // namespace linalgd
