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

namespace linalgd {

// Large or compressed.
bool MayBeSlowToParse(grpc::ByteBuffer& bytes);

// Leaves `bytes` uncompressed, and looks through them as a `type` of at most `limit` bytes.
wire::Screening ScreenMessage(grpc::ByteBuffer& bytes, const google::protobuf::Descriptor& type,
                              int64_t limit);
// For bytes that have passed that.
absl::Status ParseMessage(grpc::ByteBuffer& bytes, google::protobuf::Message& message);

// A range of a message's bytes, where they lie in gRPC's buffers.
class ByteRange {
 public:
  ByteRange(const grpc::ByteBuffer& bytes, size_t offset, size_t size);
  ByteRange(const ByteRange&) = delete;  // A short slice holds its bytes itself.

  const std::vector<std::string_view>& pieces() const { return pieces_; }

 private:
  std::vector<grpc::Slice> slices_;
  std::vector<std::string_view> pieces_;
};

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
