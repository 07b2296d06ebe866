// The handlers take raw bytes, because gRPC's own parsing reports a bad request as UNIMPLEMENTED,
// or on a stream as a clean end.
#pragma once

#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "proto/codec.h"
#include "proto/screen.h"
#include "server/engine/engine.h"

namespace linalgd {

struct Parsed : wire::Screening {
  Lease growth;  // Keep it as long as the message.
};

// `message` is filled only if the status is OK.
inline Parsed Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message, Engine& engine) {
  // A listed integer takes eight bytes in the message, and as many again while its list grows.
  constexpr int64_t kBytesPerInteger = 16;
  constexpr int64_t kFreeIntegers = 1 << 14;
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (!bytes.Valid()) return {{wire::Unparsable(type)}};
  grpc::ProtoBufferReader first_pass(&bytes);
  Parsed parsed{wire::Screen(first_pass, static_cast<int>(bytes.Length()), type)};
  if (parsed.status.ok() && parsed.listed_integers > kFreeIntegers) {
    absl::StatusOr<Lease> lease = engine.Borrow(kBytesPerInteger * parsed.listed_integers);
    parsed.status =
        InContext(lease.status(), "to parse its lists of integers, which raw bytes would avoid");
    if (lease.ok()) parsed.growth = *std::move(lease);
  }
  grpc::ProtoBufferReader second_pass(&bytes);
  if (parsed.status.ok() && !message.ParseFromZeroCopyStream(&second_pass))
    parsed.status = wire::Unparsable(type);
  return parsed;
}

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
