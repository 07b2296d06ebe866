// The data folder's system calls, with their failures as statuses. A File closes itself, and one
// thread uses it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "core/status.h"

namespace linalgd {

using Path = std::filesystem::path;

// `errno` as a client's error: DISK_FULL, NO_DATA_DIR for a folder that cannot be used, NOT_FOUND's
// TENSOR_MISSING for an absent file, QUEUE_FULL for a passing shortage, or else INTERNAL.
absl::Status DiskError(const char* action);

class File {
 public:
  static absl::StatusOr<File> Open(const Path& path, int flags);
  File(File&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  ~File();

  int descriptor() const { return descriptor_; }
  absl::StatusOr<int64_t> Size() const;
  // Returns how many bytes there were, which is fewer than `size` only at the end of the file.
  absl::StatusOr<int64_t> Read(int64_t offset, void* to, int64_t size) const;
  absl::Status Write(int64_t offset, std::string_view bytes) const;
  absl::Status Sync() const;

 private:
  explicit File(int descriptor) : descriptor_(descriptor) {}

  int descriptor_;
};

absl::StatusOr<bool> Exists(const Path& path);
// What is done here is on disk when it returns. The first two do not mind if it was done already.
absl::Status MakeFolder(const Path& path);
absl::Status MakeEmptyFile(const Path& path);
absl::Status MoveFile(const Path& from, const Path& to);
absl::Status SyncFolder(const Path& path);
// A file or an empty folder, which may be absent.
absl::Status RemoveFile(const Path& path);
// None for an absent folder.
absl::StatusOr<std::vector<std::string>> NamesIn(const Path& folder);

}  // namespace linalgd
