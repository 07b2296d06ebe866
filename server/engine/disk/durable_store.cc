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
  const DataFolder data(RootOf(folder));
  absl::Status status = FolderWriter::Prepare(data);
  if (!status.ok() && !data.CheckFormat().ok()) return status;
  warning = std::string(status.message());
  return absl::OkStatus();
}

DurableStore::DurableStore(const DataOptions& options, Store& store)
    : folder_(RootOf(options.folder)),
      capacity_(options.capacity),
      store_(store),
      bytes_(FolderState::Read(folder_).bytes) {
  watcher_.Post([this] { Watch(); });
}

void DurableStore::Stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    stopped_.notify_all();
  }
  for (BackgroundThreads* threads : {&writer_, &finder_, &readers_, &watcher_}) threads->Stop();
}

void DurableStore::Load(const std::string& id, Loaded done) {
  finder_.Post([this, id, done = std::move(done)] {
    if (!folder_.Has(id).value_or(true) && folder_.CheckFormat().ok())
      return done(Missing({id}), 0);
    LoadOnce(id, done);
  });
}

void DurableStore::LoadOnce(const std::string& id, Loaded done) {
  {
    const std::lock_guard lock(mutex_);
    std::vector<Loaded>& waiting = loading_[id];
    waiting.push_back(std::move(done));
    if (waiting.size() > 1) return;
  }
  readers_.Post([this, id] {
    int64_t bytes = 0;
    absl::StatusOr<Pin> pin = LoadNow(id, bytes);
    // A client that has the tensor can still send it.
    if (absl::IsDataLoss(pin.status()) || absl::IsFailedPrecondition(pin.status())) {
      Error error = ToError(pin.status());
      error.missing = {id};
      pin = ToStatus(error);
    }
    std::unique_lock lock(mutex_);
    std::vector<Loaded> waiting = std::move(loading_.extract(id).mapped());
    lock.unlock();
    waiting.front()(pin, bytes);
    // The others may have asked after a write that this look came too early for.
    const bool stale = absl::IsNotFound(pin.status()) && folder_.Has(id).value_or(false);
    for (Loaded& other : std::span(waiting).subspan(1))
      stale ? Load(id, std::move(other)) : other(pin, bytes);
  });
}

// Another replica may delete the tensor, and even write it again, while it is read.
absl::StatusOr<Pin> DurableStore::LoadNow(const std::string& id, int64_t& bytes) {
  absl::Status failure;
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (Pin pin = store_.Peek(id)) return pin;
    const int64_t last_deletion = FolderState::Read(folder_).last_deletion;
    LINALGD_RETURN_IF_ERROR(folder_.CheckFormat());
    LINALGD_ASSIGN_OR_RETURN(const bool durable, folder_.Has(id));
    if (!durable) return Missing({id});
    absl::StatusOr<Resident> resident = Read(id, bytes);
    if (resident.ok()) {
      LINALGD_RETURN_IF_ERROR(store_.Keep({&*resident, 1}));
      ++loads_;
      const Pin pin = store_.Peek(id);
      NoteDurable(id);
      return pin ? pin : std::make_shared<Resident>(*std::move(resident));
    }
    failure = resident.status();
    if (!absl::IsDataLoss(failure)) return failure;
    const FolderState state = FolderState::Read(folder_);
    if (!state.busy && state.last_deletion == last_deletion) break;
  }
  if (!folder_.Has(id).value_or(true)) return Missing({id});
  return Fail(Reason::kTensorCorrupt, "the durable tensor ", QuotedId(id),
              " is damaged: ", failure.message(), "; write it again, or restore the data folder");
}

absl::StatusOr<std::shared_ptr<Block>> DurableStore::NewBlockFor(const Piece& piece,
                                                                 const Pin& ancestor) {
  const int64_t bytes = piece.spec.bytes();
  const int64_t room = store_.RoomBeside({&ancestor, ancestor ? 1U : 0U}) -
                       (piece.base_rows ? Store::kAppendBytes : 0);
  if (Store::Charge(bytes) > room) {
    return Fail(Reason::kTooLarge, "the durable tensor ", QuotedId(piece.id), " has ", bytes,
                " bytes; the store can take at most ", room, " (--store-bytes)");
  }
  // Room to grow is worth little beside room for a job's other tensors.
  if (piece.base_rows && Store::Charge(Block::CapacityFor(bytes)) <= room / 2) {
    if (auto roomy = store_.NewBlock(Block::CapacityFor(bytes), bytes); roomy.ok()) return roomy;
  }
  return store_.NewBlock(bytes, bytes);
}

// Only the rows after those of an ancestor in memory are read, so a replica follows another's
// appends.
absl::StatusOr<Resident> DurableStore::Read(const std::string& id, int64_t& bytes) {
  Pin ancestor;
  const auto in_memory = [&](const Piece& child) {
    // Only one whose own files have been checked, since later appends will rest on them.
    ancestor = store_.IsDurable(child.parent) ? store_.Peek(child.parent) : nullptr;
    // With too little room for both, it is better read from the disk.
    if (ancestor &&
        (ancestor->tensor.spec.rank() == 0 || ancestor->tensor.bytes.size() != child.first_byte() ||
         store_.RoomBeside({&ancestor, 1}) < 2 * Store::Charge(bytes)))
      ancestor = nullptr;
    return ancestor != nullptr;
  };
  LINALGD_ASSIGN_OR_RETURN(const Piece own, folder_.FindPiece(id));
  bytes = own.spec.bytes();
  LINALGD_ASSIGN_OR_RETURN(const std::vector<Piece> chain, folder_.Trace(id, in_memory));
  const Piece& piece = chain.front();
  const auto extension = ancestor ? Extension::Claim(*ancestor, piece.spec.bytes()) : nullptr;
  LINALGD_ASSIGN_OR_RETURN(const std::shared_ptr<Block> block,
                           extension ? extension->block() : NewBlockFor(piece, ancestor));
  std::byte* const whole = block->storage.data();
  if (ancestor && !extension)
    std::copy_n(ancestor->tensor.bytes.data(), ancestor->tensor.bytes.size(), whole);
  LINALGD_RETURN_IF_ERROR(folder_.Read(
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

void DurableStore::Write(std::vector<Resident> tensors, const CancelToken& cancel_token,
                         Done done) {
  writer_.Post(
      [this, tensors = std::move(tensors), &cancel_token, done = std::move(done)]() mutable {
        const absl::Status status = FolderWriter::Write(folder_, capacity_, tensors, cancel_token);
        for (const Resident& resident : tensors) {
          if (status.ok()) NoteDurable(resident.id);
        }
        tensors.clear();
        bytes_ = FolderState::Read(folder_).bytes;
        done(status);
      });
}

void DurableStore::Delete(const std::string& id, bool durable, const CancelToken& cancel_token,
                          Done done) {
  (durable ? writer_ : finder_).Post([this, id, durable, &cancel_token, done = std::move(done)] {
    const absl::StatusOr<bool> on_disk =
        durable ? FolderWriter::Delete(folder_, id, cancel_token) : folder_.Has(id);
    if (durable && !on_disk.ok()) return done(on_disk.status());
    if (durable) store_.SetDurable(id, false);
    bytes_ = FolderState::Read(folder_).bytes;
    const absl::Status in_memory = store_.Delete(id);
    const bool done_anyway = on_disk.value_or(false) && (durable || absl::IsNotFound(in_memory));
    done(done_anyway ? absl::OkStatus() : in_memory);
  });
}

void DurableStore::List(const std::string& after, int count,
                        std::function<void(absl::StatusOr<ResidentPage>)> done) {
  readers_.Post([this, after, count, done = std::move(done)] { done(folder_.List(after, count)); });
}

// The watcher may have passed over a deletion before the tensor was marked, so look once more.
void DurableStore::NoteDurable(const std::string& id) {
  store_.SetDurable(id, true);
  DropIfDeleted(id);
}

void DurableStore::DropIfDeleted(const std::string& id) {
  if (folder_.Has(id).value_or(true)) return;
  store_.SetDurable(id, false);
  store_.Delete(id).IgnoreError();
}

void DurableStore::Watch() {
  std::unique_lock lock(mutex_);
  for (int64_t seen = 0;
       !stopped_.wait_for(lock, kWatchPeriod, [this] { return stopping_.load(); });) {
    lock.unlock();
    const FolderState state = FolderState::Read(folder_);
    bytes_ = state.bytes;
    if (std::exchange(seen, state.last_deletion) != state.last_deletion) {
      for (const std::string& id : store_.DurableIds()) DropIfDeleted(id);
    }
    lock.lock();
  }
}

}  // namespace linalgd
