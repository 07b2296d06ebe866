#include "kernels/ascend/runtime/ascend_stream.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/ascend/kernels.h"

namespace linalgd::ascend {
namespace {

// Copies are asynchronous only from pinned memory, of which a stream has this much. A larger batch
// waits for the device each time that it is used up.
constexpr int64_t kPinnedBytes = 32 << 20;

}  // namespace

AscendStream::AscendStream(Card& card, Clock::duration timeout)
    : card_(card),
      timeout_ms_(static_cast<int32_t>(
          std::clamp<int64_t>(timeout / std::chrono::milliseconds(1), 1, INT32_MAX))) {}

absl::StatusOr<std::unique_ptr<AscendStream>> AscendStream::Open(Card& card,
                                                                 Clock::duration timeout) {
  LINALGD_RETURN_IF_ERROR(card.CheckNotLost());
  std::unique_ptr<AscendStream> stream(new AscendStream(card, timeout));
  LINALGD_RETURN_IF_ERROR(stream->Create());
  return stream;
}

absl::Status AscendStream::Create() {
  LINALGD_RETURN_IF_ERROR(LINALGD_ACL(card_, aclrtCreateContext, &context_, card_.id()));
  LINALGD_RETURN_IF_ERROR(LINALGD_ACL(card_, aclrtCreateStream, &stream_));
  // By default a stream carries on after a fault, and later copies would return garbage.
  LINALGD_RETURN_IF_ERROR(LINALGD_ACL(card_, aclrtSetStreamFailureMode, stream_, kStopOnFailure));
  LINALGD_RETURN_IF_ERROR(LINALGD_ACL(card_, aclrtMallocHost, &pinned_, kPinnedBytes));
  staging_.emplace(std::span(static_cast<std::byte*>(pinned_), kPinnedBytes));

  // Nothing promises that a new context clears an earlier fault.
  const int64_t sent = 0x0123456789ABCDEF;
  int64_t received = 0;
  const absl::StatusOr<int64_t*> echo = UploadItems({&sent, 1});
  // A card full of resident tensors is not a broken one.
  if (!echo.ok())
    return ToError(echo.status()).reason == Reason::kOutOfMemory ? absl::OkStatus() : echo.status();
  Download(reinterpret_cast<std::byte*>(&received), reinterpret_cast<std::byte*>(*echo),
           sizeof(received));
  Flush();
  times_ = {};
  LINALGD_RETURN_IF_ERROR(status_);
  return received == sent ? absl::OkStatus()
                          : Fail(Reason::kDeviceLost, "a copy to the card and back changed");
}

AscendStream::~AscendStream() {
  // Destroying a stream does not stop a kernel that hangs, and its buffers are about to be reused.
  const bool quiet = !may_be_running_ || LINALGD_ACL(card_, aclrtStreamAbort, stream_).ok();
  if (!quiet) card_.MarkLost();
  for (AclHandle event : events_) LINALGD_ACL(card_, aclrtDestroyEvent, event).IgnoreError();
  if (stream_ != nullptr && !LINALGD_ACL(card_, aclrtDestroyStreamForce, stream_).ok())
    card_.MarkLost();
  // Pinned memory that a copy may still write is never given back.
  if (!quiet) pinned_ = nullptr;
  if (pinned_ != nullptr) LINALGD_ACL(card_, aclrtFreeHost, pinned_).IgnoreError();
  if (context_ != nullptr) LINALGD_ACL(card_, aclrtDestroyContext, context_).IgnoreError();
}

void AscendStream::Enter(Phase phase) {
  if (!status_.ok() || phase == (phases_.empty() ? Phase::kIdle : phases_.back())) return;
  if (events_.size() == phases_.size()) {
    AclHandle event = nullptr;
    status_ = LINALGD_ACL(card_, aclrtCreateEventExWithFlag, &event, kTimedEvent);
    if (!status_.ok()) return;
    events_.push_back(event);
  }
  status_ = LINALGD_ACL(card_, aclrtRecordEvent, events_[phases_.size()], stream_);
  phases_.push_back(phase);
}

// Pinned room for the next piece of a copy of `size` bytes; none after a failure.
std::span<std::byte> AscendStream::Stage(int64_t size) {
  if (status_.ok() && staging_->full()) Flush();
  Enter(Phase::kTransfer);
  return status_.ok() ? staging_->Take(size) : std::span<std::byte>();
}

void AscendStream::Upload(std::byte* device, const std::byte* host, int64_t size) {
  for (int64_t done = 0; done < size;) {
    const std::span<std::byte> piece = Stage(size - done);
    if (piece.empty()) return;
    std::memcpy(piece.data(), host + done, piece.size());
    status_ = LINALGD_ACL(card_, aclrtMemcpyAsync, device + done, size - done, piece.data(),
                          piece.size(), kHostToDevice, stream_);
    done += std::ssize(piece);
  }
}

void AscendStream::Download(std::byte* host, const std::byte* device, int64_t size) {
  for (int64_t done = 0; done < size;) {
    const std::span<std::byte> piece = Stage(size - done);
    if (piece.empty()) return;
    status_ = LINALGD_ACL(card_, aclrtMemcpyAsync, piece.data(), piece.size(), device + done,
                          piece.size(), kDeviceToHost, stream_);
    staging_->DeliverLater(piece, host + done);
    done += std::ssize(piece);
  }
}

void AscendStream::Enqueue(Launch& launch) {
  if (!status_.ok()) return;
  const absl::Status queued = FindKernel(launch.op)->enqueue(launch, *this);
  if (queued.ok()) return;
  for (LaunchItem& item : launch.items) item.fault = queued;
}

absl::StatusOr<std::byte*> AscendStream::Scratch(int64_t size) {
  LINALGD_ASSIGN_OR_RETURN(Buffer buffer, card_.pool().Allocate(size));
  return scratch_.emplace_back(std::move(buffer)).data();
}

absl::StatusOr<int64_t*> AscendStream::UploadItems(std::span<const int64_t> fields) {
  const std::span<const std::byte> bytes = std::as_bytes(fields);
  LINALGD_ASSIGN_OR_RETURN(std::byte* const table, Scratch(std::ssize(bytes)));
  Upload(table, bytes.data(), std::ssize(bytes));
  return reinterpret_cast<int64_t*>(table);
}

void AscendStream::LaunchKernel(int64_t units, absl::FunctionRef<void(uint32_t, void*)> launcher) {
  Enter(Phase::kKernel);
  if (!status_.ok()) return;
  // An earlier failure on this thread, such as an allocation's, would pass for the launch's.
  card_.acl().aclrtGetLastError(kThisThread);
  launcher(static_cast<uint32_t>(std::clamp<int64_t>(units, 1, card_.vector_cores())), stream_);
  status_ = card_.Check("a kernel's launch", card_.acl().aclrtGetLastError(kThisThread));
}

void AscendStream::Flush() {
  Enter(Phase::kIdle);
  const absl::Status waited =
      LINALGD_ACL(card_, aclrtSynchronizeStreamWithTimeout, stream_, timeout_ms_);
  may_be_running_ = !waited.ok();
  status_.Update(waited);
  for (size_t i = 0; status_.ok() && i + 1 < phases_.size(); ++i) {
    float milliseconds = 0;
    status_ = LINALGD_ACL(card_, aclrtEventElapsedTime, &milliseconds, events_[i], events_[i + 1]);
    (phases_[i] == Phase::kKernel ? times_.kernel : times_.transfer) +=
        Seconds(milliseconds / 1000);
  }
  phases_.clear();
  if (status_.ok()) staging_->DeliverAndReset();
}

absl::StatusOr<StreamTimes> AscendStream::Synchronize() {
  Flush();
  // Another stream may have found the card's memory to be bad.
  status_.Update(card_.CheckNotLost());
  card_.RecordBatch(status_.ok());
  LINALGD_RETURN_IF_ERROR(status_);
  for (const auto& action : std::exchange(on_success_, {})) action();
  scratch_.clear();
  return std::exchange(times_, {});
}

}  // namespace linalgd::ascend
