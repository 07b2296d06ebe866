#include "server/engine/disk/data_folder.h"

#include <fcntl.h>

#include <algorithm>

#include "server/engine/store/listing.h"
#include "server/engine/store/store.h"

namespace linalgd {
namespace {

// To a reader, a file that is absent or that the disk cannot read is lost data.
absl::Status AsLoss(const absl::Status& status, const std::string& id) {
  if (!absl::IsNotFound(status) && !absl::IsInternal(status) && !absl::IsDataLoss(status))
    return status;
  return Fail(Reason::kTensorCorrupt, "the file of ", QuotedId(id),
              absl::IsNotFound(status) ? " is missing" : absl::StrCat(": ", status.message()));
}

}  // namespace

std::vector<DataFolder> DataFolder::AllIn(const Path& root) {
  std::vector<DataFolder> all = {{root, kDefaultTenant}};
  for (const std::string& name : NamesIn(root / "tenants").value_or(std::vector<std::string>())) {
    if (IsTenantName(name) && name != kDefaultTenant) all.emplace_back(root, name);
  }
  return all;
}

absl::StatusOr<std::vector<std::string>> DataFolder::IdsIn(const Path& folder) {
  LINALGD_ASSIGN_OR_RETURN(std::vector<std::string> ids, NamesIn(folder));
  for (std::string& name : ids) {
    if (name.ends_with(".safetensors")) name.erase(name.rfind('.'));
    std::ranges::replace(name, '-', ':');
  }
  std::erase_if(ids, std::not_fn(IsTensorId));
  return ids;
}

absl::Status DataFolder::CheckFormat() const {
  const absl::StatusOr<File> file = File::Open(format_file(), O_RDONLY);
  if (absl::IsNotFound(file.status()))
    return Fail(Reason::kNoDataDir, "the data folder has no file FORMAT; check --data-dir");
  LINALGD_RETURN_IF_ERROR(file.status());
  std::string text(2 * kFormat.size(), '\0');
  LINALGD_ASSIGN_OR_RETURN(const int64_t size, file->Read(0, text.data(), std::ssize(text)));
  text.resize(size);
  if (text == kFormat) return absl::OkStatus();
  return Fail(Reason::kNoDataDir, "the data folder's FORMAT is ", Quoted(text), "; expected ",
              Quoted(kFormat), ". If a newer linalgd wrote it, upgrade this one");
}

absl::StatusOr<bool> DataFolder::Has(const std::string& id) const {
  if (!IsTensorId(id)) return false;
  // Opening the folder makes a network file system look at it afresh.
  File::Open(tensors(), O_RDONLY | O_DIRECTORY).IgnoreError();
  return Exists(PieceIn(tensors(), id));
}

absl::StatusOr<std::pair<File, Piece>> DataFolder::OpenPiece(const std::string& id) const {
  // A writer may move it either way meanwhile.
  for (int look = 0;; ++look) {
    absl::StatusOr<File> file =
        File::Open(PieceIn(look % 2 == 0 ? tensors() : parents(), id), O_RDONLY);
    if (absl::IsNotFound(file.status()) && look < 3) continue;
    LINALGD_RETURN_IF_ERROR(AsLoss(file.status(), id));
    absl::StatusOr<Piece> piece = ReadHeader(*file);
    if (piece.ok() && piece->id != id)
      piece = Fail(Reason::kTensorCorrupt, "it holds another tensor");
    LINALGD_RETURN_IF_ERROR(AsLoss(piece.status(), id));
    return std::pair(*std::move(file), *std::move(piece));
  }
}

absl::StatusOr<Piece> DataFolder::FindPiece(const std::string& id) const {
  LINALGD_ASSIGN_OR_RETURN(auto opened, OpenPiece(id));
  return std::move(opened.second);
}

absl::StatusOr<std::vector<Piece>> DataFolder::Trace(
    const std::string& id, absl::FunctionRef<bool(const Piece&)> suffices) const {
  LINALGD_ASSIGN_OR_RETURN(Piece own, FindPiece(id));
  std::vector<Piece> chain = {std::move(own)};
  while (!chain.back().parent.empty() && !suffices(chain.back())) {
    TensorSpec expected = chain.back().spec;
    expected.shape[0] = chain.back().parent_rows;
    LINALGD_ASSIGN_OR_RETURN(Piece parent, FindPiece(chain.back().parent));
    if (parent.spec != expected)
      return Fail(Reason::kTensorCorrupt, "its files do not fit together");
    chain.push_back(std::move(parent));
  }
  return chain;
}

absl::Status DataFolder::Read(std::span<const Piece> pieces,
                              absl::FunctionRef<std::byte*(int64_t)> place,
                              absl::FunctionRef<absl::Status(int64_t, int64_t)> accept) const {
  for (const Piece& traced : pieces) {
    LINALGD_ASSIGN_OR_RETURN(const auto opened, OpenPiece(traced.id));
    const auto& [file, piece] = opened;
    // A writer that heals a piece makes it whole, so it may now start earlier.
    const int64_t end = traced.spec.bytes();
    if (piece.spec != traced.spec || piece.first_byte() > traced.first_byte())
      return Fail(Reason::kTensorCorrupt, "a file changed while it was read");
    for (int64_t at = traced.first_byte(); at < end; at += kRunBytes) {
      const int64_t size = std::min(kRunBytes, end - at);
      const auto count = file.Read(piece.header_bytes + at - piece.first_byte(), place(at), size);
      LINALGD_RETURN_IF_ERROR(AsLoss(count.status(), piece.id));
      if (*count < size) return Fail(Reason::kTensorCorrupt, "a file is cut short");
      LINALGD_RETURN_IF_ERROR(accept(at, size));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ResidentPage> DataFolder::List(std::span<const DataFolder> folders,
                                              const std::string& after, int count) {
  LINALGD_RETURN_IF_ERROR(folders.front().CheckFormat());
  std::vector<ResidentInfo> all;
  std::map<std::string, const DataFolder*> by_tenant;
  for (const DataFolder& folder : folders) {
    const std::string tenant = ListedTenant(folder.name());
    by_tenant[tenant] = &folder;
    LINALGD_ASSIGN_OR_RETURN(const std::vector<std::string> ids, IdsIn(folder.tensors()));
    for (const std::string& id : ids) all.push_back({id, {DType::kUint8, {0}}, {}, true, tenant});
  }
  ResidentPage page = PageOf(std::move(all), after, count);
  for (ResidentInfo& tensor : std::exchange(page.tensors, {})) {
    const DataFolder& folder = *by_tenant.at(tensor.tenant);
    const absl::StatusOr<Piece> piece = folder.FindPiece(tensor.id);
    if (!piece.ok() && !absl::IsDataLoss(piece.status())) return piece.status();
    if (!piece.ok() && !folder.Has(tensor.id).value_or(true))
      continue;  // It has just been deleted.
    if (piece.ok()) tensor.spec = piece->spec;
    page.tensors.push_back(std::move(tensor));
  }
  return page;
}

}  // namespace linalgd
