// How an appended handle restores its tensor: from its base and one tail, however many appends
// there were. Successive tails share their memory. Thread-safe.
#pragma once

#include <atomic>
#include <memory>

#include "linalgd/operand.h"

namespace linalgd::sdk {

class Growth {
 public:
  explicit Growth(Handle base) : base_(std::move(base)) {}

  // The same base, with these rows after this tail. It throws Error if memory runs out.
  Growth Extended(const Tensor& rows) const;
  Symbol Recipe() const;

 private:
  struct Buffer {
    Bytes storage;
    std::atomic<int64_t> used;
  };

  Handle base_;
  std::shared_ptr<Buffer> buffer_;
  Tensor tail_;
};

}  // namespace linalgd::sdk
