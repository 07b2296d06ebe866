// One safetensors file of the data folder. It holds a whole tensor, or the rows that an append adds
// to its parent. docs/data.md states the format, which every later release must read.
#pragma once

#include <optional>
#include <string>

#include "server/engine/disk/file.h"

namespace linalgd {

struct Piece {
  // Where its rows start in the whole tensor.
  int64_t first_byte() const;

  std::string id;
  TensorSpec spec;                   // The whole tensor's.
  std::optional<int64_t> base_rows;  // Set for an append.
  std::string parent;                // Empty if the piece is whole.
  int64_t parent_rows = 0;
  int64_t header_bytes = 0;  // Set by ReadHeader. The data follows.
};

// What comes before the data.
std::string EncodeHeader(const Piece& piece);

// TENSOR_CORRUPT unless the file is a piece, and of the length that its header gives.
absl::StatusOr<Piece> ReadHeader(const File& file);

}  // namespace linalgd
