#include "server/engine/disk/folder_writer.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstring>
#include <random>
#include <sstream>
#include <thread>

namespace linalgd {
namespace {

constexpr std::chrono::seconds kLockPatience{10};
constexpr int64_t kStateBytes = 64;  // Always the same, so a full disk can still take it.
constexpr int64_t kFileUnit = 4096;

constexpr std::string_view kIncoming = "linalgd.incoming-";

Path StateFile(const DataFolder& folder) { return folder.scratch() / "linalgd.state"; }
Path ChildrenOf(const DataFolder& folder, const std::string& id) {
  return folder.children() / DataFolder::FileName(id);
}

int64_t ChargeOfSize(int64_t bytes) { return (bytes + kFileUnit - 1) / kFileUnit * kFileUnit; }

int64_t ChargeOf(const Path& file) {
  std::error_code error;
  const auto size = static_cast<int64_t>(std::filesystem::file_size(file, error));
  return error ? 0 : ChargeOfSize(size);
}

// To a writer, an absent file means that the folder has been taken away.
absl::Status AsWriters(const absl::Status& status) {
  return absl::IsNotFound(status) ? Fail(Reason::kNoDataDir, status.message()) : status;
}

// A named tenant's part is made by its first write.
bool IsUnmade(const DataFolder& folder) {
  return folder.name() != kDefaultTenant && !Exists(folder.children()).value_or(true);
}

absl::Status MakeFolders(const DataFolder& folder) {
  for (const Path& path : {folder.tenant().parent_path(), folder.tenant(), folder.tensors(),
                           folder.parents(), folder.children()})
    LINALGD_RETURN_IF_ERROR(MakeFolder(path));
  return absl::OkStatus();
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
  // A name of its own, in case a lock has failed and there is another writer after all.
  std::random_device random;
  const Path incoming =
      folder_.scratch() / absl::StrCat(std::string(kIncoming), random(), "-", random());
  LINALGD_ASSIGN_OR_RETURN(const File file, File::Open(incoming, O_WRONLY | O_CREAT | O_EXCL));
  LINALGD_RETURN_IF_ERROR(file.Write(0, header));
  constexpr size_t kRunBytes = 8 << 20;
  for (size_t at = 0; at < data.size(); at += kRunBytes) {
    LINALGD_RETURN_IF_ERROR(CheckWanted());
    LINALGD_RETURN_IF_ERROR(file.Write(header.size() + at, data.substr(at, kRunBytes)));
  }
  LINALGD_RETURN_IF_ERROR(file.Sync());
  return MoveFile(incoming, path);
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
  LINALGD_RETURN_IF_ERROR(MakeFolders(folder));
  writer.state_.busy = true;  // The state is never synced, so it says nothing of a power cut.
  return writer.Change([] { return absl::OkStatus(); });
}

// Whether the piece and its ancestors hold the bytes that the tensor begins with.
absl::StatusOr<bool> FolderWriter::Matches(const Piece& piece, const Resident& resident) const {
  const auto chain = folder_.Trace(piece.id, [](const Piece&) { return false; });
  absl::Status status = chain.status();
  if (chain.ok()) {
    if (chain->front().spec != piece.spec || chain->front().base_rows != piece.base_rows)
      return false;
    std::vector<std::byte> run(std::min(DataFolder::kRunBytes, piece.spec.bytes()));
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

// It continues only an ancestor that this process has written or read, or has now checked.
absl::StatusOr<Piece> FolderWriter::PieceFor(const Resident& resident, bool may_continue) const {
  Piece piece{resident.id, resident.tensor.spec};
  if (!resident.lineage) return piece;
  const Lineage& lineage = *resident.lineage;
  piece.base_rows = lineage.base_rows;
  for (const std::string& id : {lineage.parent_id, lineage.durable_ancestor_id, lineage.base_id}) {
    if (!may_continue || id.empty()) continue;
    const absl::StatusOr<Piece> found = folder_.FindPiece(id);
    if (!found.ok() || found->spec.rank() == 0 || found->spec.shape[0] >= piece.spec.shape[0])
      continue;
    Piece ancestor{id, piece.spec, id == lineage.base_id ? std::nullopt : piece.base_rows};
    ancestor.spec.shape[0] = found->spec.shape[0];
    LINALGD_ASSIGN_OR_RETURN(
        const bool sound, id == lineage.durable_ancestor_id ? true : Matches(ancestor, resident));
    if (!sound) continue;
    piece.parent = id;
    piece.parent_rows = ancestor.spec.shape[0];
    break;
  }
  return piece;
}

absl::Status FolderWriter::Link(const Piece& child) {
  if (child.parent.empty()) return absl::OkStatus();
  const Path siblings = ChildrenOf(folder_, child.parent);
  if (!Exists(siblings).value_or(true)) state_.bytes += kFileUnit;
  LINALGD_RETURN_IF_ERROR(MakeFolder(siblings));
  return MakeEmptyFile(siblings / DataFolder::FileName(child.id));
}

// Other tenants may be writing meanwhile, through other replicas.
absl::Status FolderWriter::CheckRoom(const TensorSpec& spec, int64_t bytes,
                                     const DiskLimits& limits) const {
  if (bytes <= 0) return absl::OkStatus();
  const auto full = [&](const char* holder, int64_t held, int64_t limit, const char* setting) {
    return Fail(Reason::kDiskFull, ToString(spec), " needs ", bytes, " bytes, and ", holder,
                " holds ", held, " of ", limit, " (", setting, "); delete durable tensors");
  };
  if (bytes > limits.tenant - state_.bytes)
    return full("the tenant", state_.bytes, limits.tenant, "its disk=");
  if (limits.folder == DiskLimits().folder) return absl::OkStatus();
  int64_t others = 0;
  for (const DataFolder& other : DataFolder::AllIn(folder_.root()))
    others += other.name() != folder_.name() ? FolderState::Read(other).bytes : 0;
  if (bytes <= limits.folder - others - state_.bytes) return absl::OkStatus();
  if (others == 0) return full("the data folder", state_.bytes, limits.folder, "--data-bytes");
  // How much the others hold is their own affair.
  return Fail(Reason::kDiskFull, ToString(spec), " needs ", bytes,
              " bytes, which the data folder lacks (--data-bytes); delete durable tensors");
}

// A damaged piece is written again whole, since the damage may be its parent's.
absl::Status FolderWriter::WritePiece(const Resident& resident, bool durable,
                                      const DiskLimits& limits) {
  const Path path = DataFolder::PieceIn(folder_.tensors(), resident.id);
  const Path retired = DataFolder::PieceIn(folder_.parents(), resident.id);
  LINALGD_ASSIGN_OR_RETURN(const bool present, durable ? true : Exists(retired));
  LINALGD_ASSIGN_OR_RETURN(const Piece piece, PieceFor(resident, /*may_continue=*/!present));
  if (present) {
    LINALGD_ASSIGN_OR_RETURN(const bool intact, Matches(piece, resident));
    if (intact) return durable ? SyncFolder(folder_.tensors()) : MoveFile(retired, path);
  }
  const std::string header = EncodeHeader(piece);
  const std::string_view data = resident.tensor.bytes.chars().substr(piece.first_byte());
  const int64_t growth =
      ChargeOfSize(header.size() + data.size()) - ChargeOf(durable ? path : retired);
  LINALGD_RETURN_IF_ERROR(
      CheckRoom(piece.spec, growth + (piece.parent.empty() ? 0 : kFileUnit), limits));
  const bool was_untidy = std::exchange(untidy_, true);
  LINALGD_RETURN_IF_ERROR(Link(piece));
  LINALGD_RETURN_IF_ERROR(Replace(path, header, data));
  state_.bytes += growth;
  untidy_ = was_untidy || present;
  return absl::OkStatus();
}

absl::Status FolderWriter::Write(const DataFolder& folder, const DiskLimits& limits,
                                 std::span<const Resident> tensors,
                                 const CancelToken& cancel_token) {
  if (IsUnmade(folder)) {
    LINALGD_RETURN_IF_ERROR(folder.CheckFormat());
    LINALGD_RETURN_IF_ERROR(AsWriters(MakeFolders(folder)));
  }
  LINALGD_ASSIGN_OR_RETURN(FolderWriter writer, Lock(folder, &cancel_token));
  std::vector<std::string> added;
  const auto write_all = [&]() -> absl::Status {
    for (const Resident& resident : tensors) {
      LINALGD_RETURN_IF_ERROR(writer.CheckWanted());
      LINALGD_ASSIGN_OR_RETURN(const bool durable, folder.Has(resident.id));
      if (!durable) added.insert(added.begin(), resident.id);
      LINALGD_RETURN_IF_ERROR(writer.WritePiece(resident, durable, limits));
    }
    return absl::OkStatus();
  };
  return writer.Change([&] {
    absl::Status status = write_all();
    for (const std::string& id : added) {
      if (!status.ok() && folder.Has(id).value_or(true)) writer.Remove(id).IgnoreError();
    }
    return status;
  });
}

absl::StatusOr<bool> FolderWriter::Delete(const DataFolder& folder, const std::string& id,
                                          const CancelToken& cancel_token) {
  if (IsUnmade(folder)) {
    LINALGD_RETURN_IF_ERROR(folder.CheckFormat());
    return false;
  }
  LINALGD_ASSIGN_OR_RETURN(FolderWriter writer, Lock(folder, &cancel_token));
  bool durable = false;
  LINALGD_RETURN_IF_ERROR(writer.Change([&]() -> absl::Status {
    LINALGD_ASSIGN_OR_RETURN(durable, folder.Has(id));
    // A caller that has given up may have written the tensor again since, through another replica.
    LINALGD_RETURN_IF_ERROR(writer.CheckWanted());
    return durable ? writer.Remove(id) : absl::OkStatus();
  }));
  return durable;
}

absl::Status FolderWriter::Remove(const std::string& id) {
  LINALGD_ASSIGN_OR_RETURN(const auto children, NamesIn(ChildrenOf(folder_, id)));
  NoteDeletion();
  absl::Status status = children.empty() ? Release(folder_.tensors(), id)
                                         : MoveFile(DataFolder::PieceIn(folder_.tensors(), id),
                                                    DataFolder::PieceIn(folder_.parents(), id));
  if (status.ok() && !children.empty()) status = SyncFolder(folder_.tensors());
  untidy_ |= !status.ok();
  return status;
}

// Removes a piece that has no children, and then each deleted ancestor that this leaves with none.
absl::Status FolderWriter::Release(Path folder, std::string id) {
  for (;;) {
    const absl::StatusOr<Piece> piece = folder_.FindPiece(id);
    const Path path = DataFolder::PieceIn(folder, id);
    state_.bytes -= ChargeOf(path);
    LINALGD_RETURN_IF_ERROR(RemoveFile(path));
    if (folder == folder_.tensors()) LINALGD_RETURN_IF_ERROR(SyncFolder(folder));
    untidy_ |= !piece.ok();  // Its parent, if it has one, is not known.
    if (!piece.ok() || piece->parent.empty()) return absl::OkStatus();
    const Path siblings = ChildrenOf(folder_, piece->parent);
    LINALGD_RETURN_IF_ERROR(RemoveFile(siblings / DataFolder::FileName(id)));
    if (rmdir(siblings.c_str()) != 0) {
      untidy_ |= errno != ENOTEMPTY && errno != EEXIST;
      return absl::OkStatus();
    }
    state_.bytes -= kFileUnit;
    folder = folder_.parents();
    id = piece->parent;
    LINALGD_ASSIGN_OR_RETURN(const bool deleted, Exists(DataFolder::PieceIn(folder, id)));
    if (!deleted) return absl::OkStatus();
  }
}

// It goes by the pieces' own headers. While any tensor's chain is broken it removes no piece, since
// that chain may be mended from a backup, and would then need the rest.
absl::Status FolderWriter::Sweep() {
  LINALGD_ASSIGN_OR_RETURN(const auto names, NamesIn(folder_.scratch()));
  for (const std::string& name : names) {
    if (name.starts_with(kIncoming)) LINALGD_RETURN_IF_ERROR(RemoveFile(folder_.scratch() / name));
  }
  // A writer that died may not have synced a deletion.
  LINALGD_RETURN_IF_ERROR(SyncFolder(folder_.tensors()));
  LINALGD_ASSIGN_OR_RETURN(const auto durable, DataFolder::IdsIn(folder_.tensors()));
  std::map<std::string, Piece> needed;
  bool complete = true;
  for (std::string id : durable) {
    LINALGD_RETURN_IF_ERROR(
        RemoveFile(DataFolder::PieceIn(folder_.parents(), id)));  // Since healed.
    while (!id.empty() && !needed.contains(id)) {
      const absl::StatusOr<Piece> piece = folder_.FindPiece(id);
      if (!piece.ok() && !absl::IsDataLoss(piece.status())) return piece.status();
      complete &= piece.ok();
      id = (needed[id] = piece.value_or(Piece{id})).parent;
    }
  }
  LINALGD_RETURN_IF_ERROR(MendIndex(needed, complete));
  LINALGD_ASSIGN_OR_RETURN(const auto deleted, DataFolder::IdsIn(folder_.parents()));
  for (const std::string& id : deleted) {
    if (complete && !needed.contains(id))
      LINALGD_RETURN_IF_ERROR(RemoveFile(DataFolder::PieceIn(folder_.parents(), id)));
  }
  LINALGD_ASSIGN_OR_RETURN(state_.bytes, CountBytes());
  NoteDeletion();
  untidy_ = false;
  return absl::OkStatus();
}

absl::Status FolderWriter::MendIndex(const std::map<std::string, Piece>& needed, bool complete) {
  for (const auto& [id, piece] : needed) {
    if (!piece.parent.empty() &&
        !Exists(ChildrenOf(folder_, piece.parent) / DataFolder::FileName(id)).value_or(false))
      LINALGD_RETURN_IF_ERROR(Link(piece));
  }
  if (!complete) return absl::OkStatus();
  LINALGD_ASSIGN_OR_RETURN(const auto parents, DataFolder::IdsIn(folder_.children()));
  for (const std::string& parent : parents) {
    const Path siblings = ChildrenOf(folder_, parent);
    LINALGD_ASSIGN_OR_RETURN(const auto children, DataFolder::IdsIn(siblings));
    for (const std::string& child : children) {
      if (!needed.contains(child) || needed.at(child).parent != parent)
        LINALGD_RETURN_IF_ERROR(RemoveFile(siblings / DataFolder::FileName(child)));
    }
    rmdir(siblings.c_str());  // It goes only if it is empty.
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> FolderWriter::CountBytes() const {
  LINALGD_ASSIGN_OR_RETURN(const auto index, DataFolder::IdsIn(folder_.children()));
  int64_t bytes = kFileUnit * std::ssize(index);
  for (const Path& folder : {folder_.tensors(), folder_.parents()}) {
    LINALGD_ASSIGN_OR_RETURN(const auto ids, DataFolder::IdsIn(folder));
    for (const std::string& id : ids) bytes += ChargeOf(DataFolder::PieceIn(folder, id));
  }
  return bytes;
}

}  // namespace linalgd
