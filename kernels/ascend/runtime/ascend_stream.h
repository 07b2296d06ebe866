// One worker's ACL context and stream. The stream stops at its first fault, which halts its whole
// context; that is why each worker has a context of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/ascend/runtime/card.h"
#include "kernels/common/staging.h"
#include "kernels/device.h"

namespace linalgd::ascend {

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

  const KernelLibrary& kernels() const { return card_.kernels(); }
  // Device memory that lasts until Synchronize.
  absl::StatusOr<std::byte*> Scratch(int64_t size);
  absl::StatusOr<int64_t*> UploadItems(std::span<const int64_t> fields);
  // Calls a launcher with a number of blocks that suits `units` of independent work.
  void LaunchKernel(int64_t units, absl::FunctionRef<void(uint32_t blocks, void* stream)> launcher);
  // Runs in Synchronize, after all downloads, if nothing has failed.
  void OnSuccess(std::function<void()> action) { on_success_.push_back(std::move(action)); }

 private:
  enum class Phase : uint8_t { kIdle, kTransfer, kKernel };

  AscendStream(Card& card, Clock::duration timeout);
  absl::Status Create();
  void Enter(Phase phase);
  std::span<std::byte> Stage(int64_t size);
  void Flush();

  Card& card_;
  const int32_t timeout_ms_;
  AclHandle context_ = nullptr;
  AclHandle stream_ = nullptr;
  void* pinned_ = nullptr;
  std::optional<Staging> staging_;

  // An event is recorded wherever the work changes kind; phases_[i] begins at events_[i].
  std::vector<AclHandle> events_;
  std::vector<Phase> phases_;
  StreamTimes times_;

  std::vector<Buffer> scratch_;
  std::vector<std::function<void()>> on_success_;
  bool may_be_running_ = false;  // The last wait failed.
  absl::Status status_;          // The first failure. After one, nothing more is queued.
};

}  // namespace linalgd::ascend
