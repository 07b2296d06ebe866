// A stream's replies that are not yet written. Large ones take turns chunk by chunk, so they never
// hold up a small one. Not thread-safe.
#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "proto/codec.h"
#include "server/engine/budget.h"

namespace linalgd {

struct Reply {
  static Reply ForJob(uint64_t tag, const absl::StatusOr<Result>& result, Encoding encoding,
                      Lease lease);
  // An error that does not end the job which has the tag.
  static Reply ForBadFrame(uint64_t tag, const absl::Status& status);
  static Reply ForDrain(bool shutdown);

  // Serialised, since a list of small integers is far larger as an object. Empty once it has been
  // taken; chunks then follow.
  std::string first_frame;
  ByteCursor chunks;
  Lease lease;
  uint64_t tag = 0;
  bool ends_job = false;
  bool is_error = false;
  int64_t bytes = 0;
};

struct OutgoingFrame {
  std::string bytes;
  uint64_t tag = 0;
  Lease lease;  // The reply's, with its last frame.
  bool ends_job = false;
};

class Outbox {
 public:
  explicit Outbox(int64_t bound) : bound_(bound) {}

  void Add(Reply reply);
  OutgoingFrame Take();  // It must not be empty.
  // If the tag's reply has chunks to come, the error takes their place.
  void CutShort(uint64_t tag, const absl::Status& why);
  void Clear();

  bool empty() const { return replies_.empty(); }
  bool over_bound() const { return charged_ > bound_; }

 private:
  static constexpr int64_t kMaxUnsentErrors = 256;

  int64_t Charge(const Reply& reply) const;

  const int64_t bound_;
  std::deque<Reply> replies_;
  int64_t charged_ = 0;
};

}  // namespace linalgd
