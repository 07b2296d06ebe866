#include "server/rpc/parsing.h"

#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/gzip_stream.h"

namespace linalgd {
namespace {

// gRPC does not say whether a message is compressed. But gzip and zlib data start with bytes that
// start no valid request: a wire type that does not exist, and field 15.
bool MayBeCompressed(grpc::ByteBuffer& bytes) {
  grpc::ProtoBufferReader reader(&bytes);
  uint8_t first = 0;
  return google::protobuf::io::CodedInputStream(&reader).ReadRaw(&first, 1) &&
         (first == 0x1F || first == 0x78);
}

// Nothing if the bytes are not compressed after all.
std::optional<std::string> InflateUpTo(grpc::ByteBuffer& bytes, int64_t limit) {
  grpc::ProtoBufferReader reader(&bytes);
  google::protobuf::io::GzipInputStream inflater(&reader);
  constexpr int kStreamEnd = 1;  // zlib's Z_STREAM_END, which Protobuf's header need not declare.
  std::string plain;
  const void* piece = nullptr;
  for (int size = 0; std::ssize(plain) <= limit && inflater.Next(&piece, &size);) {
    plain.append(static_cast<const char*>(piece), size);
  }
  if (std::ssize(plain) > limit || inflater.ZlibErrorCode() == kStreamEnd) return plain;
  return std::nullopt;
}

// Leaves `bytes` uncompressed, or fails with TOO_LARGE past `limit`. gRPC would inflate a message
// whole before it looked at the size.
absl::Status Inflate(grpc::ByteBuffer& bytes, int64_t limit) {
  if (MayBeCompressed(bytes)) {
    if (std::optional<std::string> plain = InflateUpTo(bytes, limit))
      bytes = Adopt(*std::move(plain));
  }
  if (static_cast<int64_t>(bytes.Length()) <= limit) return absl::OkStatus();
  return Fail(Reason::kTooLarge, "uncompressed, the message has over the ", limit,
              " bytes allowed");
}

}  // namespace

bool MayBeSlowToParse(grpc::ByteBuffer& bytes) {
  constexpr size_t kMaxQuickBytes = 64 << 10;  // About a millisecond, as a list of small integers.
  return bytes.Valid() && (bytes.Length() > kMaxQuickBytes || MayBeCompressed(bytes));
}

wire::Screening ScreenMessage(grpc::ByteBuffer& bytes, const google::protobuf::Descriptor& type,
                              int64_t limit) {
  if (!bytes.Valid()) return {wire::Unparsable(type)};
  if (absl::Status status = Inflate(bytes, limit); !status.ok()) return {std::move(status)};
  grpc::ProtoBufferReader reader(&bytes);
  return wire::Screen(reader, static_cast<int>(bytes.Length()), type);
}

absl::Status ParseMessage(grpc::ByteBuffer& bytes, google::protobuf::Message& message) {
  grpc::ProtoBufferReader reader(&bytes);
  return message.ParseFromZeroCopyStream(&reader) ? absl::OkStatus()
                                                  : wire::Unparsable(*message.GetDescriptor());
}

ByteRange::ByteRange(const grpc::ByteBuffer& bytes, size_t offset, size_t size) {
  bytes.Dump(&slices_);  // It fails only on a buffer that has no message.
  for (const grpc::Slice& slice : slices_) {
    const std::string_view all(reinterpret_cast<const char*>(slice.begin()), slice.size());
    const size_t skipped = std::min(offset, all.size());
    size -= pieces_.emplace_back(all.substr(skipped, size)).size();
    offset -= skipped;
  }
}

absl::Status ParseName(grpc::ByteBuffer& bytes, google::protobuf::Message& request) {
  constexpr int64_t kMaxBytes = 4096;
  grpc::ByteBuffer taken;
  taken.Swap(&bytes);
  if (!taken.Valid()) return wire::Unparsable(*request.GetDescriptor());
  LINALGD_RETURN_IF_ERROR(Inflate(taken, kMaxBytes));
  return ParseMessage(taken, request);
}

}  // namespace linalgd
