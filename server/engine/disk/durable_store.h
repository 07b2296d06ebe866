// Joins the store to a data folder, on threads of its own, so that no caller waits for the disk.
// Thread-safe. Each callback runs exactly once, on one of those threads, with no lock held.
#pragma once

#include <map>

#include "server/engine/disk/background_threads.h"
#include "server/engine/disk/folder_writer.h"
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

  // Puts the tensor in the store, once for all who ask meanwhile. TENSOR_MISSING if it is not
  // durable.
  void Load(const std::string& id, Loaded done);
  // A token outlives its callback.
  void Write(std::vector<Resident> tensors, const CancelToken& cancel_token, Done done);
  // Drops it from the store, and with `durable` from the folder. TENSOR_MISSING if it is in
  // neither.
  void Delete(const std::string& id, bool durable, const CancelToken& cancel_token, Done done);
  void List(const std::string& after, int count,
            std::function<void(absl::StatusOr<ResidentPage>)> done);

  // Finishes the writes, and fails the loads with DRAINING.
  void Stop();
  DataStats stats() const { return {bytes_, loads_}; }

 private:
  void LoadOnce(const std::string& id, Loaded done);
  absl::StatusOr<Pin> LoadNow(const std::string& id, int64_t& bytes);
  absl::StatusOr<Resident> Read(const std::string& id, int64_t& bytes);
  absl::StatusOr<std::shared_ptr<Block>> NewBlockFor(const Piece& piece, const Pin& ancestor);
  void NoteDurable(const std::string& id);
  void DropIfDeleted(const std::string& id);
  void Watch();

  const DataFolder folder_;
  const int64_t capacity_;
  Store& store_;
  std::atomic<int64_t> bytes_;
  std::atomic<int64_t> loads_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable stopped_;
  std::map<std::string, std::vector<Loaded>> loading_;
  // What is not on disk at all is answered from here, and waits for no read.
  BackgroundThreads finder_{"data-finder", 1};
  BackgroundThreads readers_{"data-reader", 4};
  BackgroundThreads writer_{"data-writer", 1};
  BackgroundThreads watcher_{"data-watcher", 1};
};

}  // namespace linalgd
