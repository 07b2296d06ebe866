#include "server/engine/disk/folder_writer.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cstring>
#include <sstream>
#include <thread>

namespace linalgd {
namespace {

constexpr std::chrono::seconds kLockPatience{10};
constexpr int64_t kStateBytes = 64;  // Always the same, so a full disk can still take it.
constexpr int64_t kFileUnit = 4096;

Path StateFile(const DataFolder& folder) { return folder.root() / "state"; }
Path Incoming(const DataFolder& folder) { return folder.root() / "incoming"; }

int64_t ChargeOfSize(int64_t bytes) { return (bytes + kFileUnit - 1) / kFileUnit * kFileUnit; }

// To a writer, an absent file means that the folder has been taken away.
absl::Status AsWriters(const absl::Status& status) {
  return absl::IsNotFound(status) ? Fail(Reason::kNoDataDir, status.message()) : status;
}

}  // namespace

FolderState FolderState::Read(const DataFolder& folder) {
  std::string text(kStateBytes, ' ');
  const absl::StatusOr<File> file = File::Open(StateFile(folder), O_RDONLY);
  if (file.ok()) file->Read(0, text.data(), kStateBytes).IgnoreError();
  FolderState state;
  std::string word;
  std::istringstream(text) >> state.bytes >> state.last_deletion >> word;
  if (state.bytes < 0) return {};
  state.busy = word != "idle";
  return state;
}

absl::Status FolderWriter::SaveState() const {
  std::string text =
      absl::StrCat(state_.bytes, " ", state_.last_deletion, state_.busy ? " busy" : " idle");
  text.resize(kStateBytes - 1, ' ');
  return state_file_.Write(0, text + "\n");
}

// By the clock, so that a state which has been lost does not come back to an old value.
void FolderWriter::NoteDeletion() {
  const int64_t now = std::chrono::system_clock::now().time_since_epoch().count();
  state_.last_deletion = now != state_.last_deletion ? now : now + 1;
}

absl::Status FolderWriter::CheckWanted() const {
  const bool stopped = cancel_token_ != nullptr && cancel_token_->cancelled();
  return stopped ? cancel_token_->Stopped() : absl::OkStatus();
}

absl::StatusOr<FolderWriter> FolderWriter::Lock(const DataFolder& folder,
                                                const CancelToken* cancel_token) {
  absl::StatusOr<File> file = File::Open(StateFile(folder), O_RDWR | O_CREAT);
  LINALGD_RETURN_IF_ERROR(AsWriters(file.status()));
  FolderWriter writer(folder, *std::move(file), cancel_token);
  const Clock::time_point end = Clock::now() + kLockPatience;
  while (flock(writer.state_file_.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return DiskError("lock a file");
    LINALGD_RETURN_IF_ERROR(writer.CheckWanted());
    if (Clock::now() >= end) {
      return Fail(Reason::kQueueFull, "another replica has been writing to the data folder for ",
                  kLockPatience.count(), " s; retry with backoff");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  writer.state_ = FolderState::Read(folder);
  return writer;
}

absl::Status FolderWriter::Change(absl::FunctionRef<absl::Status()> change) {
  LINALGD_RETURN_IF_ERROR(folder_.CheckFormat());
  const bool crashed = std::exchange(state_.busy, true);
  // A full disk must not stop a deletion. Had the file no room before, it reads as busy already.
  if (const absl::Status saved = SaveState(); !absl::IsResourceExhausted(saved))
    LINALGD_RETURN_IF_ERROR(saved);
  if (crashed) LINALGD_RETURN_IF_ERROR(AsWriters(Sweep()));
  const absl::Status status = change();
  state_.busy = untidy_ && !Sweep().ok();
  SaveState().IgnoreError();  // It stays busy, so the next writer sweeps.
  return AsWriters(status);
}

absl::Status FolderWriter::Replace(const Path& path, std::string_view header,
                                   std::string_view data) {
  LINALGD_ASSIGN_OR_RETURN(const File file,
                           File::Open(Incoming(folder_), O_WRONLY | O_CREAT | O_TRUNC));
  LINALGD_RETURN_IF_ERROR(file.Write(0, header));
  constexpr size_t kRunBytes = 8 << 20;
  for (size_t at = 0; at < data.size(); at += kRunBytes) {
    LINALGD_RETURN_IF_ERROR(CheckWanted());
    LINALGD_RETURN_IF_ERROR(file.Write(header.size() + at, data.substr(at, kRunBytes)));
  }
  LINALGD_RETURN_IF_ERROR(file.Sync());
  if (std::rename(Incoming(folder_).c_str(), path.c_str()) != 0) return DiskError("rename a file");
  return SyncFolder(path.parent_path());
}

absl::Status FolderWriter::Prepare(const DataFolder& folder) {
  LINALGD_ASSIGN_OR_RETURN(const bool present, Exists(folder.root()));
  if (!present) LINALGD_RETURN_IF_ERROR(MakeFolder(folder.root()));
  // Nothing may be written into a folder of another format, not even a lock.
  const auto is_new = [&] {
    return !Exists(folder.tenant().parent_path()).value_or(true) &&
           !Exists(folder.format_file()).value_or(true);
  };
  if (!is_new()) LINALGD_RETURN_IF_ERROR(folder.CheckFormat());
  LINALGD_ASSIGN_OR_RETURN(FolderWriter writer, Lock(folder, nullptr));
  if (is_new())
    LINALGD_RETURN_IF_ERROR(writer.Replace(folder.format_file(), DataFolder::kFormat, ""));
  writer.state_.busy = true;  // The state is never synced, so it says nothing of a power cut.
  return writer.Change([&] {
    for (const Path& path : {folder.tenant().parent_path(), folder.tenant(), folder.pieces(),
                             folder.tensors(), folder.children()})
      LINALGD_RETURN_IF_ERROR(MakeFolder(path));
    return absl::OkStatus();
  });
}

int64_t FolderWriter::ChargeOf(const std::string& id) const {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(folder_.PieceFile(id), error));
  return error ? 0 : ChargeOfSize(size);
}

absl::StatusOr<bool> FolderWriter::IsIntact(const Resident& resident) const {
  const Piece expected = PieceFor(resident, /*may_continue=*/false);
  const auto chain = folder_.Trace(resident.id, [](const Piece&) { return false; });
  absl::Status status = chain.status();
  if (chain.ok()) {
    if (chain->front().spec != expected.spec || chain->front().base_rows != expected.base_rows)
      return false;
    std::vector<std::byte> run(std::min(DataFolder::kRunBytes, expected.spec.bytes()));
    status = folder_.Read(
        *chain, [&](int64_t) { return run.data(); },
        [&](int64_t at, int64_t size) {
          const bool equal = std::memcmp(run.data(), resident.tensor.bytes.data() + at, size) == 0;
          return equal ? CheckWanted() : Fail(Reason::kTensorCorrupt, "its bytes differ");
        });
  }
  if (status.ok() || absl::IsDataLoss(status)) return status.ok();
  return status;
}

Piece FolderWriter::PieceFor(const Resident& resident, bool may_continue) const {
  Piece piece{resident.id, resident.tensor.spec};
  if (!resident.lineage) return piece;
  const Lineage& lineage = *resident.lineage;
  piece.base_rows = lineage.base_rows;
  for (const std::string& id : {lineage.parent_id, lineage.durable_ancestor_id, lineage.base_id}) {
    if (!may_continue || id.empty()) continue;
    const absl::StatusOr<Piece> ancestor = folder_.FindPiece(id);
    if (!ancestor.ok() || ancestor->spec.rank() == 0 ||
        ancestor->spec.shape[0] >= piece.spec.shape[0])
      continue;
    piece.parent = id;
    piece.parent_rows = ancestor->spec.shape[0];
    break;
  }
  return piece;
}

absl::Status FolderWriter::Link(const Piece& child) const {
  if (child.parent.empty()) return absl::OkStatus();
  const Path siblings = folder_.children() / DataFolder::FileName(child.parent);
  LINALGD_RETURN_IF_ERROR(MakeFolder(siblings));
  return MakeEmptyFile(siblings / DataFolder::FileName(child.id));
}

// A damaged piece is written again whole, since the damage may be its parent's.
absl::Status FolderWriter::WritePiece(const Resident& resident, int64_t capacity) {
  LINALGD_ASSIGN_OR_RETURN(const bool present, Exists(folder_.PieceFile(resident.id)));
  if (present) {
    LINALGD_ASSIGN_OR_RETURN(const bool intact, IsIntact(resident));
    if (intact) return absl::OkStatus();
  }
  const Piece piece = PieceFor(resident, /*may_continue=*/!present);
  const std::string header = EncodeHeader(piece);
  const std::string_view data = resident.tensor.bytes.chars().substr(piece.first_byte());
  const int64_t growth = ChargeOfSize(header.size() + data.size()) - ChargeOf(piece.id);
  if (growth > 0 && growth > capacity - state_.bytes) {
    return Fail(Reason::kDiskFull, ToString(piece.spec), " needs ", growth,
                " bytes, and the data folder holds ", state_.bytes, " of ", capacity,
                " (--data-bytes); delete durable tensors");
  }
  const bool was_untidy = std::exchange(untidy_, true);
  LINALGD_RETURN_IF_ERROR(Link(piece));
  LINALGD_RETURN_IF_ERROR(Replace(folder_.PieceFile(piece.id), header, data));
  state_.bytes += growth;
  untidy_ = was_untidy || present;
  return absl::OkStatus();
}

absl::Status FolderWriter::Write(const DataFolder& folder, int64_t capacity,
                                 std::span<const Resident> tensors,
                                 const CancelToken& cancel_token) {
  LINALGD_ASSIGN_OR_RETURN(FolderWriter writer, Lock(folder, &cancel_token));
  std::vector<std::string> added;
  const auto write_all = [&]() -> absl::Status {
    for (const Resident& resident : tensors) {
      LINALGD_ASSIGN_OR_RETURN(const bool durable, folder.Has(resident.id));
      LINALGD_RETURN_IF_ERROR(writer.WritePiece(resident, capacity));
      if (!durable) added.push_back(resident.id);
      LINALGD_RETURN_IF_ERROR(MakeEmptyFile(folder.tensors() / DataFolder::FileName(resident.id)));
    }
    return absl::OkStatus();
  };
  return writer.Change([&] {
    absl::Status status = write_all();
    if (status.ok()) return status;
    for (const std::string& id : added) writer.Unmark(id).IgnoreError();
    writer.untidy_ |= !added.empty();
    return status;
  });
}

absl::Status FolderWriter::Unmark(const std::string& id) {
  LINALGD_RETURN_IF_ERROR(RemoveFile(folder_.tensors() / DataFolder::FileName(id)));
  NoteDeletion();
  return SyncFolder(folder_.tensors());
}

absl::StatusOr<bool> FolderWriter::Delete(const DataFolder& folder, const std::string& id) {
  LINALGD_ASSIGN_OR_RETURN(FolderWriter writer, Lock(folder, nullptr));
  bool durable = false;
  LINALGD_RETURN_IF_ERROR(writer.Change([&]() -> absl::Status {
    LINALGD_ASSIGN_OR_RETURN(durable, folder.Has(id));
    if (!durable) return absl::OkStatus();
    const absl::Status status = writer.Unmark(id);
    if (!status.ok() || !writer.Release(id).ok()) writer.untidy_ = true;
    return status;
  }));
  return durable;
}

absl::StatusOr<bool> FolderWriter::IsNeeded(const std::string& id) const {
  LINALGD_ASSIGN_OR_RETURN(const bool durable, folder_.Has(id));
  if (durable) return true;
  LINALGD_ASSIGN_OR_RETURN(const auto children,
                           DataFolder::IdsIn(folder_.children() / DataFolder::FileName(id)));
  return !children.empty();
}

// Removes the piece if nothing needs it, and then its parent likewise.
absl::Status FolderWriter::Release(std::string id) {
  while (!id.empty()) {
    LINALGD_ASSIGN_OR_RETURN(const bool needed, IsNeeded(id));
    if (needed) break;
    const absl::StatusOr<Piece> piece = folder_.FindPiece(id);
    untidy_ |= !piece.ok();  // Its parent, if it has one, is not known.
    const int64_t charge = ChargeOf(id);
    LINALGD_RETURN_IF_ERROR(RemoveFile(folder_.PieceFile(id)));
    state_.bytes -= charge;
    const std::string name = DataFolder::FileName(id);
    RemoveFile(folder_.children() / name).IgnoreError();
    id = piece.ok() ? piece->parent : "";
    if (id.empty()) break;
    const Path siblings = folder_.children() / DataFolder::FileName(id);
    LINALGD_RETURN_IF_ERROR(RemoveFile(siblings / name));
    RemoveFile(siblings).IgnoreError();  // It goes only if it is empty.
  }
  return absl::OkStatus();
}

absl::Status FolderWriter::Sweep() {
  LINALGD_RETURN_IF_ERROR(RemoveFile(Incoming(folder_)));
  LINALGD_ASSIGN_OR_RETURN(const auto parents, DataFolder::IdsIn(folder_.children()));
  for (const std::string& parent : parents) {
    const Path siblings = folder_.children() / DataFolder::FileName(parent);
    LINALGD_ASSIGN_OR_RETURN(const auto children, DataFolder::IdsIn(siblings));
    for (const std::string& child : children) {
      LINALGD_ASSIGN_OR_RETURN(const bool present, Exists(folder_.PieceFile(child)));
      // A damaged child may yet be mended from a backup, and would then need its parent.
      const absl::StatusOr<Piece> piece = folder_.FindPiece(child);
      if (!present || (piece.ok() && piece->parent != parent))
        LINALGD_RETURN_IF_ERROR(RemoveFile(siblings / DataFolder::FileName(child)));
    }
    RemoveFile(siblings).IgnoreError();
  }
  LINALGD_ASSIGN_OR_RETURN(const auto ids, DataFolder::IdsIn(folder_.pieces()));
  // A tool that copies a folder may leave out its empty files, so the pieces have the last word.
  for (const std::string& id : ids) {
    const absl::StatusOr<Piece> piece = folder_.FindPiece(id);
    if (!piece.ok() || piece->parent.empty()) continue;
    const Path link =
        folder_.children() / DataFolder::FileName(piece->parent) / DataFolder::FileName(id);
    if (Exists(link).value_or(false)) continue;
    LINALGD_RETURN_IF_ERROR(MakeFolder(folder_.children()));
    LINALGD_RETURN_IF_ERROR(Link(*piece));
  }
  for (const std::string& id : ids) LINALGD_RETURN_IF_ERROR(Release(id));
  state_.bytes = 0;
  for (const std::string& id : ids) state_.bytes += ChargeOf(id);
  NoteDeletion();
  untidy_ = false;
  return absl::OkStatus();
}

}  // namespace linalgd
