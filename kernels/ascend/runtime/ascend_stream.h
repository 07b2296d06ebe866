// One worker's ACL context and stream. The stream stops at its first fault, which halts its whole
// context; that is why each worker has a context of its own.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "kernels/ascend/runtime/card.h"
#include "kernels/ascend/runtime/program.h"
#include "kernels/common/staging.h"
#include "kernels/device.h"

namespace linalgd::ascend {

inline int64_t AddressOf(const View& view) { return reinterpret_cast<int64_t>(view.data); }

struct DerivedCopy {
  int64_t address;
  bool filled;
};

class AscendStream final : public Stream {
 public:
  // Makes its context current on this thread, and proves the stream with a small copy.
  static absl::StatusOr<std::unique_ptr<AscendStream>> Open(Card& card, Clock::duration timeout);
  ~AscendStream() override;

  void Upload(std::byte* device, const std::byte* host, int64_t size) override;
  void Download(std::byte* host, const std::byte* device, int64_t size) override;
  void Enqueue(Launch& launch) override;
  absl::StatusOr<StreamTimes> Synchronize() override;

  // --- For the kernels' host sides.

  int64_t cube_cores() const { return card_.cube_cores(); }
  int64_t vector_cores() const { return card_.vector_cores(); }
  // The address of device memory for this Enqueue's launches, or 0 if the size is.
  absl::StatusOr<int64_t> Scratch(int64_t size);
  // Memory for something that follows from `input` alone. For a resident input the engine caches
  // it, so unless Enqueue fails, its launches must fill one that is not filled yet.
  absl::StatusOr<DerivedCopy> CopyOf(const View& input, std::string_view layout, int64_t size);
  absl::Status Run(const Program& program);
  // Downloads `count` int64, and hands them over in Synchronize if nothing has failed.
  void Read(int64_t address, int64_t count, std::function<void(std::span<const int64_t>)> use);

 private:
  enum class Phase : uint8_t { kIdle, kTransfer, kKernel };

  struct Stretch {
    bool operator==(const Stretch&) const = default;

    Phase phase = Phase::kIdle;
    Launch* launch = nullptr;  // Whose kernels run.
  };
  struct NewCopy {
    CopyKey key;
    Buffer buffer;
  };
  struct Reading {
    std::vector<int64_t> words;
    std::function<void(std::span<const int64_t>)> use;
  };

  AscendStream(Card& card, Clock::duration timeout);
  absl::Status Create();
  void Enter(Phase phase);
  std::span<std::byte> Stage(int64_t size);
  void Flush();
  void GiveWay();
  bool Stop();

  Card& card_;
  const int32_t timeout_ms_;
  AclHandle context_ = nullptr;
  AclHandle stream_ = nullptr;
  void* pinned_ = nullptr;
  std::optional<Staging> staging_;

  // An event is recorded wherever the work changes kind; stretches_[i] begins at events_[i].
  std::vector<AclHandle> events_;
  std::vector<Stretch> stretches_;
  StreamTimes times_;
  int64_t queued_multiply_adds_ = 0;  // Since the last Flush.

  // Of the Enqueue in progress.
  Launch* launch_ = nullptr;
  std::vector<Buffer> scratch_;
  std::vector<NewCopy> new_copies_;
  // Until Synchronize. The stream runs in order, so a later Enqueue may take an earlier's scratch.
  std::multimap<int64_t, Buffer> spare_scratch_;
  std::vector<Buffer> copies_;
  std::deque<Reading> readings_;

  AclError last_wait_ = 0;
  absl::Status status_;  // The first failure. After one, nothing more is queued.
};

}  // namespace linalgd::ascend
