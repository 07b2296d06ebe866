#include "server/grpc_bytes.h"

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

std::optional<PlainChunk> FindPlainChunk(grpc::ByteBuffer& frame) {
  constexpr size_t kWorthwhileBytes = 32 << 10;
  if (frame.Length() < kWorthwhileBytes) return std::nullopt;
  const auto number = [](int field) { return static_cast<uint32_t>(field) << 3; };
  const auto bytes = [&](int field) { return number(field) | 2; };
  const auto total = static_cast<int>(frame.Length());
  grpc::ProtoBufferReader reader(&frame);
  google::protobuf::io::CodedInputStream in(&reader);
  PlainChunk chunk;
  int size = 0;
  uint32_t field = in.ReadTag();
  if (field == number(v1::StreamRequest::kTagFieldNumber) && in.ReadVarint64(&chunk.tag))
    field = in.ReadTag();
  if (field != bytes(v1::StreamRequest::kChunkFieldNumber) || !in.ReadVarintSizeAsInt(&size) ||
      size != total - in.CurrentPosition()) {
    return std::nullopt;
  }
  size_t skip = 0;  // Where the data starts.
  for (int fields = 0; in.CurrentPosition() < total; ++fields) {
    if (fields == 2) return std::nullopt;
    field = in.ReadTag();
    if (uint64_t flag = 0; field == number(v1::Chunk::kLastFieldNumber) && in.ReadVarint64(&flag)) {
      chunk.last = flag != 0;
      continue;
    }
    if (field != bytes(v1::Chunk::kDataFieldNumber) || !in.ReadVarintSizeAsInt(&size))
      return std::nullopt;
    skip = in.CurrentPosition();
    if (!in.Skip(size)) return std::nullopt;
  }
  if (skip == 0 || !frame.Dump(&chunk.slices).ok()) return std::nullopt;
  size_t left = size;
  for (const grpc::Slice& slice : chunk.slices) {
    const std::string_view all(reinterpret_cast<const char*>(slice.begin()), slice.size());
    const size_t skipped = std::min(skip, all.size());
    left -= chunk.pieces.emplace_back(all.substr(skipped, left)).size();
    skip -= skipped;
  }
  return chunk;
}

absl::Status ParseName(grpc::ByteBuffer& bytes, google::protobuf::Message& request) {
  constexpr int64_t kMaxBytes = 4096;
  grpc::ByteBuffer taken;
  taken.Swap(&bytes);
  if (taken.Valid()) {
    LINALGD_RETURN_IF_ERROR(Inflate(taken, kMaxBytes));
    grpc::ProtoBufferReader reader(&taken);
    if (request.ParseFromZeroCopyStream(&reader)) return absl::OkStatus();
  }
  return wire::Unparsable(*request.GetDescriptor());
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
