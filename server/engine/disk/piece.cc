#include "server/engine/disk/piece.h"

#include <cstring>

#include "absl/strings/numbers.h"
#include "core/safetensors_dtype.h"
#include "core/tensor_id.h"
#include "nlohmann/json.hpp"

namespace linalgd {
namespace {

using Json = nlohmann::json;

constexpr int64_t kLengthBytes = sizeof(uint64_t);
constexpr int64_t kMaxHeaderBytes = 2048;

Json DescribeData(const Piece& piece) {
  Shape shape = piece.spec.shape;
  if (!piece.parent.empty()) shape[0] -= piece.parent_rows;
  return {{"dtype", SafetensorsDType(piece.spec.dtype)},
          {"shape", shape},
          {"data_offsets", Shape{0, piece.spec.bytes() - piece.first_byte()}}};
}

// It may also throw the library's exceptions.
std::optional<Piece> Decode(const Json& header) {
  const Json& metadata = header.at("__metadata__");
  const std::optional<DType> dtype = ParseDType(metadata.at("dtype").get<std::string>());
  if (!dtype) return std::nullopt;
  Piece piece{.id = metadata.at("id"),
              .spec = {*dtype, header.at("data").at("shape")},
              .parent = metadata.value("parent", "")};
  if (piece.spec.FindFault()) return std::nullopt;
  if (metadata.contains("base_rows")) {
    int64_t rows = 0;
    if (!absl::SimpleAtoi(metadata.at("rows").get<std::string>(), &rows) ||
        !absl::SimpleAtoi(metadata.at("base_rows").get<std::string>(),
                          &piece.base_rows.emplace()) ||
        piece.spec.rank() == 0 || *piece.base_rows < 0 ||
        rows < std::max(*piece.base_rows, piece.spec.shape[0]))
      return std::nullopt;
    piece.parent_rows = rows - std::exchange(piece.spec.shape[0], rows);
  }
  // A parent is always shorter, so no chain of them can loop.
  const bool linked = piece.parent.empty() ? piece.parent_rows == 0
                                           : IsTensorId(piece.parent) && piece.base_rows &&
                                                 piece.parent_rows < piece.spec.shape[0];
  if (!linked || piece.spec.FindFault() || header.at("data") != DescribeData(piece))
    return std::nullopt;
  return piece;
}

}  // namespace

int64_t Piece::first_byte() const {
  return parent_rows == 0 ? 0 : spec.bytes() / spec.shape[0] * parent_rows;
}

std::string EncodeHeader(const Piece& piece) {
  Json metadata = {{"id", piece.id}, {"dtype", Name(piece.spec.dtype)}};
  if (piece.base_rows) {
    metadata["rows"] = absl::StrCat(piece.spec.shape[0]);
    metadata["base_rows"] = absl::StrCat(*piece.base_rows);
  }
  if (!piece.parent.empty()) metadata["parent"] = piece.parent;
  std::string header(kLengthBytes, '\0');
  header += Json{{"__metadata__", metadata}, {"data", DescribeData(piece)}}.dump();
  header.append(-header.size() % kLengthBytes, ' ');
  const uint64_t length = header.size() - kLengthBytes;
  std::memcpy(header.data(), &length, kLengthBytes);
  return header;
}

absl::StatusOr<Piece> ReadHeader(const File& file) {
  std::string start(kMaxHeaderBytes, '\0');
  LINALGD_RETURN_IF_ERROR(file.Read(0, start.data(), kMaxHeaderBytes).status());
  uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  std::optional<Piece> piece;
  try {
    if (length <= kMaxHeaderBytes - kLengthBytes)
      piece = Decode(Json::parse(start.substr(kLengthBytes, length)));
  } catch (const Json::exception&) {
    piece.reset();
  }
  if (!piece) return Fail(Reason::kTensorCorrupt, "its header is damaged");
  piece->header_bytes = kLengthBytes + static_cast<int64_t>(length);
  LINALGD_ASSIGN_OR_RETURN(const int64_t size, file.Size());
  const int64_t expected = piece->spec.bytes() - piece->first_byte();
  if (size - piece->header_bytes == expected) return *std::move(piece);
  return Fail(Reason::kTensorCorrupt, "it has ", size - piece->header_bytes,
              " bytes of data where its header says ", expected);
}

}  // namespace linalgd
