// Joins the store to a data folder, on threads of its own, so that no caller waits for the disk.
// Thread-safe. Each callback runs exactly once, on one of those threads, with no lock held.
#pragma once

#include <map>

#include "core/background_threads.h"
#include "server/engine/disk/folder_writer.h"
#include "server/engine/store/deletion.h"
#include "server/engine/store/store.h"

namespace linalgd {

struct DataOptions {
  std::string folder;  // Empty for none.
  int64_t capacity = INT64_MAX;
};

// Call it before making a DurableStore. It fails if the folder cannot be read. If it only cannot be
// written, `warning` says why.
absl::Status PrepareDataFolder(const std::string& folder, std::string& warning);

struct DataStats {
  int64_t bytes = 0;
  int64_t loads = 0;
};

class DurableStore {
 public:
  using Done = std::function<void(absl::Status)>;
  // `bytes` is the tensor's size, once that is known.
  using Loaded = std::function<void(const absl::StatusOr<Pin>&, int64_t bytes)>;

  // The store outlives it.
  DurableStore(const DataOptions& options, Store& store);
  ~DurableStore() { Stop(); }

  // Puts the tensor in the store, once for all who ask meanwhile. TENSOR_MISSING unless it is
  // durable and the viewer sees it.
  void Load(const Viewer& viewer, const std::string& id, Loaded done);
  // `quota` is the tenant's. A token outlives its callback.
  void Write(std::string_view tenant, int64_t quota, std::vector<Resident> tensors,
             const CancelToken& cancel_token, Done done);
  // Drops it from the store, and if the deletion is durable from the folder. TENSOR_MISSING if it
  // is in neither.
  void Delete(const Deletion& deletion, const CancelToken& cancel_token, Done done);
  void List(const Viewer& viewer, const std::string& after, int count,
            std::function<void(absl::StatusOr<ResidentPage>)> done);

  // Finishes the writes, and fails the loads with DRAINING.
  void Stop();
  DataStats stats() const;
  int64_t BytesOf(const std::string& tenant) const;

 private:
  std::vector<DataFolder> FoldersOf(const Viewer& viewer) const;
  void LoadOnce(const DataFolder& folder, const std::string& id, Loaded done);
  absl::StatusOr<Pin> LoadNow(const DataFolder& folder, const std::string& id, int64_t& bytes);
  absl::StatusOr<Resident> Read(const DataFolder& folder, const std::string& id, int64_t& bytes);
  absl::StatusOr<std::shared_ptr<Block>> NewBlockFor(std::string_view tenant, const Piece& piece,
                                                     const Pin& ancestor);
  absl::Status DeleteNow(const Deletion& deletion, const CancelToken& cancel_token);
  void NoteDurable(const DataFolder& folder, const std::string& id);
  void DropIfDeleted(const DataFolder& folder, const std::string& id);
  FolderState ReadState(const DataFolder& folder);
  void Watch();

  const Path root_;
  const int64_t capacity_;
  Store& store_;
  std::atomic<int64_t> loads_{0};
  std::atomic<bool> stopping_{false};
  mutable std::mutex mutex_;
  std::condition_variable stopped_;
  std::map<std::string, std::vector<Loaded>> loading_;  // By CopyId.
  std::map<std::string, int64_t> bytes_;                // By tenant.
  // What is not on disk at all is answered from here, and waits for no read.
  BackgroundThreads finder_{"data-finder", 1};
  BackgroundThreads readers_{"data-reader", 4};
  BackgroundThreads writer_{"data-writer", 1};
  BackgroundThreads watcher_{"data-watcher", 1};
};

}  // namespace linalgd
