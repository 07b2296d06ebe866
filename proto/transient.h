// A message that lives for one function. A small one goes on the stack, which spares its job
// dozens of allocations.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "google/protobuf/arena.h"

namespace linalgd {

template <typename Message>
class Transient {
 public:
  // A large message goes on the heap, since an arena would keep every array that a list outgrows.
  explicit Transient(int64_t bytes)
      : on_heap_(bytes > kMaxSmallBytes ? std::make_unique<Message>() : nullptr),
        message_(on_heap_ ? on_heap_.get() : Message::default_instance().New(&arena_)) {}

  Message& operator*() const { return *message_; }

 private:
  static constexpr int64_t kMaxSmallBytes = 4096;

  alignas(8) std::array<char, 4096> block_;
  google::protobuf::Arena arena_{block_.data(), block_.size()};
  std::unique_ptr<Message> on_heap_;
  Message* const message_;
};

}  // namespace linalgd
