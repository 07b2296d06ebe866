// A message that lives for one function. Its small parts go on the stack, which spares a small job
// dozens of allocations.
#pragma once

#include <array>

#include "google/protobuf/arena.h"

namespace linalgd {

template <typename Message>
class Transient {
 public:
  Message& operator*() const { return *message_; }

  // Frees the message early. It may not be used afterwards.
  void Release() { arena_.Reset(); }

 private:
  alignas(8) std::array<char, 4096> block_;
  google::protobuf::Arena arena_{block_.data(), block_.size()};
  Message* const message_ = Message::default_instance().New(&arena_);
};

}  // namespace linalgd
