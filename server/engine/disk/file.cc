#include "server/engine/disk/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

namespace linalgd {

absl::Status DiskError(const char* action) {
  const int code = errno;
  const std::string text = absl::StrCat(
      "cannot ", action, " in the data folder: ", std::generic_category().message(code));
  switch (code) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
      return Fail(Reason::kDiskFull, text, "; delete durable tensors, or free some space");
    case EROFS:
    case EACCES:
    case EPERM:
    case ENOTDIR:
      return Fail(Reason::kNoDataDir, text, "; check --data-dir and its permissions");
    case ENOENT:
      return Fail(Reason::kTensorMissing, text);
    case EMFILE:
    case ENFILE:
    case ENOMEM:
      return Fail(Reason::kQueueFull, text, "; retry with backoff");
    default:
      return Fail(Reason::kInternal, text);
  }
}

absl::StatusOr<File> File::Open(const Path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor < 0) return DiskError((flags & O_CREAT) != 0 ? "write a file" : "open a file");
  return File(descriptor);
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<int64_t> File::Size() const {
  struct stat facts{};
  if (fstat(descriptor_, &facts) != 0) return DiskError("read a file");
  return facts.st_size;
}

absl::StatusOr<int64_t> File::Read(int64_t offset, void* to, int64_t size) const {
  int64_t done = 0;
  for (ssize_t count = 1; done < size && count > 0; done += count) {
    count = TEMP_FAILURE_RETRY(
        pread(descriptor_, static_cast<char*>(to) + done, size - done, offset + done));
    if (count < 0) return DiskError("read a file");
  }
  return done;
}

absl::Status File::Write(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(descriptor_, bytes.data(), bytes.size(), offset));
    if (count < 0) return DiskError("write a file");
    bytes.remove_prefix(count);
    offset += count;
  }
  return absl::OkStatus();
}

absl::Status File::Sync() const {
  return fsync(descriptor_) == 0 ? absl::OkStatus() : DiskError("sync a file");
}

absl::StatusOr<bool> Exists(const Path& path) {
  if (access(path.c_str(), F_OK) == 0) return true;
  if (errno == ENOENT) return false;
  return DiskError("look for a file");
}

absl::Status MakeFolder(const Path& path) {
  if (mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) return DiskError("make a folder");
  return SyncFolder(path.parent_path());
}

absl::Status MakeEmptyFile(const Path& path) {
  LINALGD_RETURN_IF_ERROR(File::Open(path, O_WRONLY | O_CREAT).status());
  return SyncFolder(path.parent_path());
}

absl::Status MoveFile(const Path& from, const Path& to) {
  if (std::rename(from.c_str(), to.c_str()) != 0) return DiskError("rename a file");
  return SyncFolder(to.parent_path());
}

absl::Status SyncFolder(const Path& path) {
  LINALGD_ASSIGN_OR_RETURN(const File folder, File::Open(path, O_RDONLY | O_DIRECTORY));
  return folder.Sync();
}

absl::Status RemoveFile(const Path& path) {
  return std::remove(path.c_str()) == 0 || errno == ENOENT ? absl::OkStatus()
                                                           : DiskError("remove a file");
}

absl::StatusOr<std::vector<std::string>> NamesIn(const Path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error))
    names.push_back(next->path().filename());
  errno = error.value();
  if (error && errno != ENOENT) return DiskError("list a folder");
  return names;
}

}  // namespace linalgd
