#include "server/engine/disk/durable_store.h"

#include <algorithm>

namespace linalgd {
namespace {

constexpr std::chrono::milliseconds kWatchPeriod{200};

Path RootOf(const std::string& folder) {
  std::error_code ignored;
  return (std::filesystem::absolute(folder, ignored) / "").parent_path();
}

// The tensor that fills the block, with the id that its bytes give it.
Resident Identify(const Piece& piece, const Pin& ancestor, const std::shared_ptr<Block>& block) {
  if (ancestor) return Appended(*ancestor, /*parent_is_durable=*/true, piece.spec, block, nullptr);
  Resident base{.tensor = {piece.spec}, .block = block};
  if (piece.base_rows) base.tensor.spec.shape[0] = *piece.base_rows;
  base.tensor.bytes = block->storage.First(base.tensor.spec.bytes());
  base.id = TensorId(base.tensor);
  return piece.base_rows ? Appended(base, /*parent_is_durable=*/false, piece.spec, block, nullptr)
                         : base;
}

}  // namespace

absl::Status PrepareDataFolder(const std::string& folder, std::string& warning) {
  for (const DataFolder& part : DataFolder::AllIn(RootOf(folder))) {
    absl::Status status = FolderWriter::Prepare(part);
    if (!status.ok() && !part.CheckFormat().ok()) return status;
    if (warning.empty()) warning = std::string(status.message());
  }
  return absl::OkStatus();
}

DurableStore::DurableStore(const DataOptions& options, Store& store)
    : root_(RootOf(options.folder)), capacity_(options.capacity), store_(store) {
  for (const DataFolder& folder : DataFolder::AllIn(root_)) ReadState(folder);
  watcher_.Post([this] { Watch(); });
}

std::vector<DataFolder> DurableStore::FoldersOf(const Viewer& viewer) const {
  return viewer.sees_all ? DataFolder::AllIn(root_)
                         : std::vector<DataFolder>{{root_, viewer.tenant}};
}

FolderState DurableStore::ReadState(const DataFolder& folder) {
  const FolderState state = FolderState::Read(folder);
  const std::lock_guard lock(mutex_);
  bytes_[folder.name()] = state.bytes;
  return state;
}

DataStats DurableStore::stats() const {
  DataStats stats{.loads = loads_};
  const std::lock_guard lock(mutex_);
  for (const auto& [tenant, bytes] : bytes_) stats.bytes += bytes;
  return stats;
}

int64_t DurableStore::BytesOf(const std::string& tenant) const {
  const std::lock_guard lock(mutex_);
  return bytes_.contains(tenant) ? bytes_.at(tenant) : 0;
}

void DurableStore::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    stopped_.notify_all();
  }
  for (BackgroundThreads* threads : {&writer_, &finder_, &readers_, &watcher_}) threads->Stop();
}

void DurableStore::Load(const Viewer& viewer, const std::string& id, Loaded done) {
  finder_.Post([this, viewer, id, done = std::move(done)] {
    for (const DataFolder& folder : FoldersOf(viewer)) {
      if (folder.Has(id).value_or(true) || !folder.CheckFormat().ok())
        return LoadOnce(folder, id, done);
    }
    done(Missing({id}), 0);
  });
}

void DurableStore::LoadOnce(const DataFolder& folder, const std::string& id, Loaded done) {
  {
    const std::lock_guard lock(mutex_);
    std::vector<Loaded>& waiting = loading_[CopyId(folder.name(), id)];
    waiting.push_back(std::move(done));
    if (waiting.size() > 1) return;
  }
  readers_.Post([this, folder, id] {
    int64_t bytes = 0;
    absl::StatusOr<Pin> pin = LoadNow(folder, id, bytes);
    // A client that has the tensor can still send it.
    if (absl::IsDataLoss(pin.status()) || absl::IsFailedPrecondition(pin.status())) {
      Error error = ToError(pin.status());
      error.missing = {id};
      pin = ToStatus(error);
    }
    std::unique_lock lock(mutex_);
    std::vector<Loaded> waiting = std::move(loading_.extract(CopyId(folder.name(), id)).mapped());
    lock.unlock();
    waiting.front()(pin, bytes);
    // The others may have asked after a write that this look came too early for.
    const bool stale = absl::IsNotFound(pin.status()) && folder.Has(id).value_or(false);
    for (Loaded& other : std::span(waiting).subspan(1))
      stale ? LoadOnce(folder, id, std::move(other)) : other(pin, bytes);
  });
}

// Another replica may delete the tensor, and even write it again, while it is read.
absl::StatusOr<Pin> DurableStore::LoadNow(const DataFolder& folder, const std::string& id,
                                          int64_t& bytes) {
  const Viewer owner{folder.name()};
  absl::Status failure;
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (Pin pin = store_.Peek(owner, id)) return pin;
    const int64_t last_deletion = FolderState::Read(folder).last_deletion;
    LINALGD_RETURN_IF_ERROR(folder.CheckFormat());
    LINALGD_ASSIGN_OR_RETURN(const bool durable, folder.Has(id));
    if (!durable) return Missing({id});
    absl::StatusOr<Resident> resident = Read(folder, id, bytes);
    if (resident.ok()) {
      resident->tenant = folder.name();
      LINALGD_RETURN_IF_ERROR(store_.Keep(owner.tenant, {&*resident, 1}));
      ++loads_;
      const Pin pin = store_.Peek(owner, id);
      NoteDurable(folder, id);
      return pin ? pin : std::make_shared<Resident>(*std::move(resident));
    }
    failure = resident.status();
    if (!absl::IsDataLoss(failure)) return failure;
    const FolderState state = FolderState::Read(folder);
    if (!state.busy && state.last_deletion == last_deletion) break;
  }
  if (!folder.Has(id).value_or(true)) return Missing({id});
  return Fail(Reason::kTensorCorrupt, "the durable tensor ", QuotedId(id),
              " is damaged: ", failure.message(), "; write it again, or restore the data folder");
}

absl::StatusOr<std::shared_ptr<Block>> DurableStore::NewBlockFor(std::string_view tenant,
                                                                 const Piece& piece,
                                                                 const Pin& ancestor) {
  const int64_t bytes = piece.spec.bytes();
  const int64_t room = store_.RoomBeside(tenant, {&ancestor, ancestor ? 1U : 0U}) -
                       (piece.base_rows ? Store::kAppendBytes : 0);
  if (Store::Charge(bytes) > room) {
    return Fail(Reason::kTooLarge, "the durable tensor ", QuotedId(piece.id), " has ", bytes,
                " bytes; the store can take at most ", room,
                store_.ReserveOf(tenant) ? " (the tenant's store=)" : " (--store-bytes)");
  }
  // Room to grow is worth little beside room for a job's other tensors.
  if (piece.base_rows && Store::Charge(Block::CapacityFor(bytes)) <= room / 2) {
    if (auto roomy = store_.NewBlock(tenant, Block::CapacityFor(bytes), bytes); roomy.ok())
      return roomy;
  }
  return store_.NewBlock(tenant, bytes, bytes);
}

// Only the rows after those of an ancestor in memory are read, so a replica follows another's
// appends.
absl::StatusOr<Resident> DurableStore::Read(const DataFolder& folder, const std::string& id,
                                            int64_t& bytes) {
  const std::string_view tenant = folder.name();
  Pin ancestor;
  const auto in_memory = [&](const Piece& child) {
    // Only one whose own files have been checked, since later appends will rest on them.
    ancestor =
        store_.IsDurable(tenant, child.parent) ? store_.Peek({tenant}, child.parent) : nullptr;
    // With too little room for both, it is better read from the disk.
    if (ancestor &&
        (ancestor->tensor.spec.rank() == 0 || ancestor->tensor.bytes.size() != child.first_byte() ||
         store_.RoomBeside(tenant, {&ancestor, 1}) < 2 * Store::Charge(bytes)))
      ancestor = nullptr;
    return ancestor != nullptr;
  };
  LINALGD_ASSIGN_OR_RETURN(const Piece own, folder.FindPiece(id));
  bytes = own.spec.bytes();
  LINALGD_ASSIGN_OR_RETURN(const std::vector<Piece> chain, folder.Trace(id, in_memory));
  const Piece& piece = chain.front();
  const auto extension = ancestor ? Extension::Claim(*ancestor, piece.spec.bytes()) : nullptr;
  LINALGD_ASSIGN_OR_RETURN(const std::shared_ptr<Block> block,
                           extension ? extension->block() : NewBlockFor(tenant, piece, ancestor));
  std::byte* const whole = block->storage.data();
  if (ancestor && !extension)
    std::copy_n(ancestor->tensor.bytes.data(), ancestor->tensor.bytes.size(), whole);
  LINALGD_RETURN_IF_ERROR(folder.Read(
      chain, [&](int64_t at) { return whole + at; },
      [&](int64_t, int64_t) {
        return stopping_ ? Fail(Reason::kDraining, "the server is shutting down")
                         : absl::OkStatus();
      }));
  Resident resident = Identify(piece, ancestor, block);
  if (resident.id != id) return Fail(Reason::kTensorCorrupt, "its bytes do not match its id");
  if (extension) extension->Commit();
  return resident;
}

void DurableStore::Write(std::string_view tenant, int64_t quota, std::vector<Resident> tensors,
                         const CancelToken& cancel_token, Done done) {
  writer_.Post([this, folder = DataFolder(root_, tenant), quota, tensors = std::move(tensors),
                &cancel_token, done = std::move(done)]() mutable {
    const absl::Status status =
        FolderWriter::Write(folder, {capacity_, quota}, tensors, cancel_token);
    for (const Resident& resident : tensors) {
      if (status.ok()) NoteDurable(folder, resident.id);
    }
    tensors.clear();
    ReadState(folder);
    done(status);
  });
}

void DurableStore::Delete(const Deletion& deletion, const CancelToken& cancel_token, Done done) {
  (deletion.durable ? writer_ : finder_)
      .Post([this, deletion, &cancel_token, done = std::move(done)] {
        done(DeleteNow(deletion, cancel_token));
      });
}

absl::Status DurableStore::DeleteNow(const Deletion& deletion, const CancelToken& cancel_token) {
  const std::string& id = deletion.id;
  const bool durable = deletion.durable;
  LINALGD_ASSIGN_OR_RETURN(const std::string owner, OwnerOf(deletion));
  const DataFolder folder(root_, owner);
  const absl::StatusOr<bool> on_disk =
      durable ? FolderWriter::Delete(folder, id, cancel_token) : folder.Has(id);
  if (durable && !on_disk.ok()) return on_disk.status();
  if (durable) store_.SetDurable(owner, id, false);
  if (on_disk.value_or(false)) ReadState(folder);
  const absl::Status in_memory = store_.Delete(owner, id);
  const bool done_anyway = on_disk.value_or(false) && (durable || absl::IsNotFound(in_memory));
  return done_anyway ? absl::OkStatus() : in_memory;
}

void DurableStore::List(const Viewer& viewer, const std::string& after, int count,
                        std::function<void(absl::StatusOr<ResidentPage>)> done) {
  readers_.Post([this, viewer, after, count, done = std::move(done)] {
    done(DataFolder::List(FoldersOf(viewer), after, count));
  });
}

// The watcher may have passed over a deletion before the tensor was marked, so look once more.
void DurableStore::NoteDurable(const DataFolder& folder, const std::string& id) {
  store_.SetDurable(folder.name(), id, true);
  DropIfDeleted(folder, id);
}

void DurableStore::DropIfDeleted(const DataFolder& folder, const std::string& id) {
  if (folder.Has(id).value_or(true)) return;
  store_.SetDurable(folder.name(), id, false);
  store_.Delete(folder.name(), id).IgnoreError();
}

void DurableStore::Watch() {
  std::map<std::string, int64_t> last_deletions;
  std::unique_lock lock(mutex_);
  while (!stopped_.wait_for(lock, kWatchPeriod, [this] { return stopping_.load(); })) {
    lock.unlock();
    for (const DataFolder& folder : DataFolder::AllIn(root_))
      last_deletions.try_emplace(folder.name());
    // Those seen before too, since an operator may remove a tenant's whole part.
    for (auto& [tenant, seen] : last_deletions) {
      const DataFolder folder(root_, tenant);
      const int64_t last_deletion = ReadState(folder).last_deletion;
      if (std::exchange(seen, last_deletion) == last_deletion) continue;
      for (const std::string& id : store_.DurableIds(tenant)) DropIfDeleted(folder, id);
    }
    lock.lock();
  }
}

}  // namespace linalgd
