// The layout of one tenant's part of --data-dir, and the reading of it. Readers take no lock: a
// file appears whole or not at all, and a piece stays while any tensor needs it. Immutable, and
// every call may block.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/job.h"
#include "server/engine/disk/piece.h"
#include "server/engine/store/tenant_name.h"

namespace linalgd {

class DataFolder {
 public:
  static constexpr std::string_view kFormat = "linalgd data 1\n";

  // `tenant` has passed IsTenantName.
  DataFolder(Path root, std::string_view tenant)
      : root_(std::move(root)), name_(tenant), tenant_(root_ / "tenants" / tenant) {}

  // The parts that are there, the default tenant's first. It is among them even if none can be
  // read.
  static std::vector<DataFolder> AllIn(const Path& root);

  const Path& root() const { return root_; }
  const std::string& name() const { return name_; }
  const Path& tenant() const { return tenant_; }
  // Where the tenant's writers keep their state and their unfinished files.
  const Path& scratch() const { return name_ == kDefaultTenant ? root_ : tenant_; }
  Path format_file() const { return root_ / "FORMAT"; }
  // The pieces of the durable tensors.
  Path tensors() const { return tenant_ / "tensors"; }
  // Those of deleted tensors, while other pieces continue them.
  Path parents() const { return tenant_ / "parents"; }
  // An index, which can be made again: a folder for each piece that others continue, with an empty
  // file for each of those.
  Path children() const { return tenant_ / "children"; }

  // `id` has passed IsTensorId.
  static std::string FileName(std::string id) { return id.replace(id.find(':'), 1, "-"); }
  static Path PieceIn(const Path& folder, const std::string& id) {
    return folder / (FileName(id) + ".safetensors");
  }
  // The ids that the files in one of those folders are named for.
  static absl::StatusOr<std::vector<std::string>> IdsIn(const Path& folder);

  // NO_DATA_DIR unless the folder has our format.
  absl::Status CheckFormat() const;
  absl::StatusOr<bool> Has(const std::string& id) const;
  // TENSOR_CORRUPT if it is absent too.
  absl::StatusOr<Piece> FindPiece(const std::string& id) const;

  // The pieces of a tensor, from its own back to a whole one, or to one whose parent `suffices`.
  absl::StatusOr<std::vector<Piece>> Trace(
      const std::string& id, absl::FunctionRef<bool(const Piece& child)> suffices) const;
  // Reads those pieces in short runs. `place` says where the run at an offset of the whole tensor
  // goes, and `accept` then hears its offset and size, and may fail.
  absl::Status Read(std::span<const Piece> pieces, absl::FunctionRef<std::byte*(int64_t)> place,
                    absl::FunctionRef<absl::Status(int64_t, int64_t)> accept) const;
  static constexpr int64_t kRunBytes = 1 << 20;

  // Up to `count` of their tensors that follow the page token `after`. A damaged one is listed as
  // uint8[0].
  static absl::StatusOr<ResidentPage> List(std::span<const DataFolder> folders,
                                           const std::string& after, int count);

 private:
  absl::StatusOr<std::pair<File, Piece>> OpenPiece(const std::string& id) const;

  Path root_;
  std::string name_;
  Path tenant_;
};

}  // namespace linalgd
