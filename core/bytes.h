// A block of memory with shared ownership. Copies name the same bytes and may be used from any
// thread; by convention only the creator writes, and only before it shares them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace linalgd {

class Bytes {
 public:
  static constexpr size_t kAlignment = 64;

  Bytes() = default;
  // `data` owns the block and frees it in its deleter.
  Bytes(std::shared_ptr<std::byte> data, int64_t size) : data_(std::move(data)), size_(size) {}

  // Uninitialised host memory on a kAlignment boundary; nothing if the system refuses.
  static std::optional<Bytes> Allocate(int64_t size);
  // Takes a string's storage without copying it.
  static Bytes Adopt(std::string text);
  // Names memory that the caller keeps alive and that nobody will write through this object.
  static Bytes Borrow(const void* data, int64_t size);

  Bytes First(int64_t size) const { return {data_, size}; }

  std::byte* data() const { return data_.get(); }
  int64_t size() const { return size_; }
  std::string_view chars() const {
    return {reinterpret_cast<const char*>(data()), static_cast<size_t>(size_)};
  }

 private:
  std::shared_ptr<std::byte> data_;
  int64_t size_ = 0;
};

}  // namespace linalgd
