// Looks through a request's bytes before Protobuf parses them. Protobuf would accept unknown fields
// and enum numbers, and would build an object for each of a million empty sub-messages.
#pragma once

#include <cstdint>
#include <optional>

#include "core/status.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/io/zero_copy_stream.h"

namespace linalgd::wire {

// Where a chunk's data lies among the frame's bytes, so that it need not be parsed and copied.
struct ChunkPlace {
  int offset = 0;
  int size = 0;
  bool last = false;
};

struct Screening {
  absl::Status status;  // BAD_REQUEST, UNKNOWN_FIELD or TOO_LARGE.
  // For a stream frame: its tag, if that could be read, and the number of its other field.
  std::optional<uint64_t> tag;
  int frame_field = 0;
  ChunkPlace chunk;             // If that field is a chunk.
  int64_t listed_integers = 0;  // In its tensors. Each may be one byte here and eight once parsed.
};

// Allocates nothing and skips over tensors' bytes.
Screening Screen(google::protobuf::io::ZeroCopyInputStream& bytes, int size,
                 const google::protobuf::Descriptor& type);

absl::Status Unparsable(const google::protobuf::Descriptor& type);

}  // namespace linalgd::wire
