// The handlers take raw bytes, because gRPC's own parsing reports a bad request as UNIMPLEMENTED,
// or on a stream as a clean end.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "grpcpp/support/byte_buffer.h"
#include "grpcpp/support/proto_buffer_reader.h"
#include "proto/codec.h"
#include "proto/screen.h"
#include "server/engine/engine.h"

namespace linalgd {

// Large or compressed.
bool MayBeSlowToParse(grpc::ByteBuffer& bytes);

struct Parsed : wire::Screening {
  Lease growth;  // Keep it as long as the message.
};

// `message` is filled only if the status is OK.
Parsed Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message, int64_t limit,
             Engine& engine);

// A large chunk's bytes, where they lie in gRPC's buffers. Parsing would copy them once more.
struct PlainChunk {
  uint64_t tag = 0;
  Pieces pieces;
  bool last = false;
  std::vector<grpc::Slice> slices;  // They own the pieces.
};

// Nothing unless the StreamRequest is a tag and then one such chunk, well formed. Parse takes any.
std::optional<PlainChunk> FindPlainChunk(grpc::ByteBuffer& frame);

// For a request of one of gRPC's own protocols, which holds one name. It uses up `bytes`.
absl::Status ParseName(grpc::ByteBuffer& bytes, google::protobuf::Message& request);

inline grpc::ByteBuffer Adopt(std::string bytes) {
  constexpr size_t kCheaperToCopy = 1024;
  if (bytes.size() <= kCheaperToCopy) {
    const grpc::Slice copy(bytes);
    return {&copy, 1};
  }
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
