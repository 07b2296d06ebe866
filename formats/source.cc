#include "formats/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "formats/reading.h"

namespace linalgd::formats {
namespace {

class MemorySource : public Source {
 public:
  explicit MemorySource(std::string bytes) : bytes_(std::move(bytes)) {}

  int64_t ReadAt(int64_t offset, void* to, int64_t size) override {
    return offset < Size() ? bytes_.copy(static_cast<char*>(to), size, offset) : 0;
  }
  int64_t Size() override { return std::ssize(bytes_); }

 private:
  const std::string bytes_;
};

// It is read and not mapped, since a mapped file that shrinks would kill the server.
class FileSource : public Source {
 public:
  explicit FileSource(int descriptor)
      : descriptor_(descriptor), start_(lseek(descriptor, 0, SEEK_CUR)) {
    struct stat facts{};
    if (fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode)) size_ = facts.st_size - start_;
  }
  FileSource(const FileSource&) = delete;
  ~FileSource() override { close(descriptor_); }

  // Otherwise it ignores offsets, and has no size.
  bool is_plain() const { return size_ > 0; }

  int64_t ReadAt(int64_t offset, void* to, int64_t size) override {
    if (is_plain() && offset >= size_) return 0;
    int64_t done = 0;
    while (done < size) {
      char* const next = static_cast<char*>(to) + done;
      const ssize_t count = is_plain()
                                ? pread(descriptor_, next, size - done, start_ + offset + done)
                                : read(descriptor_, next, size - done);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) Refuse(Reason::kBadRequest, std::strerror(errno));
      done += std::max<int64_t>(count, 0);
    }
    return done;
  }
  int64_t Size() override { return size_; }

 private:
  const int descriptor_;
  const int64_t start_;  // A script may have read some of its standard input already.
  int64_t size_ = 0;
};

}  // namespace

Stream Source::From(int64_t offset) {
  return [this, offset](void* to, int64_t size) mutable {
    const int64_t count = ReadAt(offset, to, size);
    offset += count;
    return count;
  };
}

std::string ReadString(const Stream& stream, int64_t size) {
  std::string text(size, '\0');
  text.resize(stream(text.data(), size));
  return text;
}

std::unique_ptr<Source> OpenFile(const std::string& path) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) Refuse(Reason::kBadRequest, std::strerror(errno));
  auto file = std::make_unique<FileSource>(descriptor);
  if (file->is_plain()) return file;
  constexpr int64_t kPieceBytes = 1 << 16;
  const Stream stream = file->From(0);
  std::string bytes;
  for (int64_t asked = 0; std::ssize(bytes) == asked; asked += kPieceBytes)
    bytes += ReadString(stream, kPieceBytes);
  return InMemory(std::move(bytes));
}

std::unique_ptr<Source> InMemory(std::string bytes) {
  return std::make_unique<MemorySource>(std::move(bytes));
}

}  // namespace linalgd::formats
