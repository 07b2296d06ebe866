#include "server/grpc_bytes.h"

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

}  // namespace

absl::Status Inflate(grpc::ByteBuffer& bytes, int64_t limit) {
  if (MayBeCompressed(bytes)) {
    if (std::optional<std::string> plain = InflateUpTo(bytes, limit))
      bytes = Adopt(*std::move(plain));
  }
  if (static_cast<int64_t>(bytes.Length()) <= limit) return absl::OkStatus();
  return Fail(Reason::kTooLarge, "uncompressed, the message has over the ", limit,
              " bytes allowed");
}

Parsed Parse(grpc::ByteBuffer& bytes, google::protobuf::Message& message, int64_t limit,
             Engine& engine) {
  // A listed integer takes eight bytes in the message, and as many again while its list grows.
  constexpr int64_t kBytesPerInteger = 16;
  constexpr int64_t kFreeIntegers = 1 << 14;
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (!bytes.Valid()) return {{wire::Unparsable(type)}};
  if (absl::Status status = Inflate(bytes, limit); !status.ok()) return {{std::move(status)}};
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

}  // namespace linalgd
