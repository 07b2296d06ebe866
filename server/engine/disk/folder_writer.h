// Changes one tenant's part of a data folder. Only one writer of all the replicas' holds its lock
// at a time. Each change is ordered so that a crash at any point leaves only litter, which the next
// writer sweeps up. One thread uses it, and every call may block.
#pragma once

#include <map>
#include <span>

#include "core/cancel_token.h"
#include "server/engine/disk/data_folder.h"
#include "server/engine/store/resident.h"

namespace linalgd {

// What writers tell each other, in the file that they lock. It can be worked out again.
struct FolderState {
  // With no such file, or a damaged one, it is `busy`.
  static FolderState Read(const DataFolder& folder);

  int64_t bytes = 0;
  int64_t last_deletion = 0;  // It changes whenever a tensor may have gone.
  bool busy = true;           // If nobody holds the lock, a writer has died.
};

struct DiskLimits {
  int64_t folder = INT64_MAX;  // For all tenants together.
  int64_t tenant = INT64_MAX;
};

class FolderWriter {
 public:
  // Makes the folder if need be, and sweeps it.
  static absl::Status Prepare(const DataFolder& folder);
  // Makes all of them durable, or none that was not. Parents come before their children.
  static absl::Status Write(const DataFolder& folder, const DiskLimits& limits,
                            std::span<const Resident> tensors, const CancelToken& cancel_token);
  // False if it was not durable.
  static absl::StatusOr<bool> Delete(const DataFolder& folder, const std::string& id,
                                     const CancelToken& cancel_token);

 private:
  FolderWriter(const DataFolder& folder, File state_file, const CancelToken* cancel_token)
      : folder_(folder), state_file_(std::move(state_file)), cancel_token_(cancel_token) {}

  // QUEUE_FULL if another writer keeps the lock for long.
  static absl::StatusOr<FolderWriter> Lock(const DataFolder& folder,
                                           const CancelToken* cancel_token);
  absl::Status Change(absl::FunctionRef<absl::Status()> change);
  absl::Status SaveState() const;
  void NoteDeletion();

  absl::Status Replace(const Path& path, std::string_view header, std::string_view data);
  absl::StatusOr<bool> Matches(const Piece& piece, const Resident& resident) const;
  absl::StatusOr<Piece> PieceFor(const Resident& resident, bool may_continue) const;
  absl::Status WritePiece(const Resident& resident, bool durable, const DiskLimits& limits);
  absl::Status CheckRoom(const TensorSpec& spec, int64_t bytes, const DiskLimits& limits) const;
  absl::Status Link(const Piece& child);
  absl::Status Remove(const std::string& id);
  absl::Status Release(Path folder, std::string id);
  absl::Status Sweep();
  absl::Status MendIndex(const std::map<std::string, Piece>& needed, bool complete);
  absl::StatusOr<int64_t> CountBytes() const;
  absl::Status CheckWanted() const;

  const DataFolder& folder_;
  File state_file_;
  const CancelToken* const cancel_token_;
  FolderState state_;
  bool untidy_ = false;  // There may be litter.
};

}  // namespace linalgd
