// The bytes of a file. One thread uses a source, and every call may throw Error.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

namespace linalgd::formats {

// Reads the next `size` bytes and returns their number, which is smaller only at the end.
using Stream = std::function<int64_t(void* to, int64_t size)>;

class Source {
 public:
  virtual ~Source() = default;
  // Returns the number of bytes read, which is less than `size` only at the end.
  virtual int64_t ReadAt(int64_t offset, void* to, int64_t size) = 0;
  virtual int64_t Size() = 0;

  // The source must outlive the stream.
  Stream From(int64_t offset);
};

// The next `size` bytes, or as many as there are.
std::string ReadString(const Stream& stream, int64_t size);

// "-" is standard input. A pipe is read to its end at once.
std::unique_ptr<Source> OpenFile(const std::string& path);
std::unique_ptr<Source> InMemory(std::string bytes);

}  // namespace linalgd::formats
