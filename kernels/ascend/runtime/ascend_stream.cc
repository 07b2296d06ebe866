#include "kernels/ascend/runtime/ascend_stream.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "kernels/ascend/kernels.h"

namespace linalgd::ascend {
namespace {

// Copies are asynchronous only from pinned memory, of which a stream has this much. A larger batch
// waits for the device each time that it is used up.
constexpr int64_t kPinnedBytes = 32 << 20;
// What is queued on the card cannot be paused, so a stream stays only this far ahead of it.
constexpr int64_t kMaxQueuedMultiplyAdds = 4 * Program::kMaxMultiplyAdds;

std::byte* PointerTo(int64_t address) {
  return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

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
  const absl::StatusOr<Buffer> echo = card_.pool().Allocate(sizeof(sent));
  // A card full of resident tensors is not a broken one.
  if (!echo.ok())
    return ToError(echo.status()).reason == Reason::kOutOfMemory ? absl::OkStatus() : echo.status();
  spare_scratch_.emplace(echo->size(), *echo);
  Upload(echo->data(), reinterpret_cast<const std::byte*>(&sent), sizeof(sent));
  Download(reinterpret_cast<std::byte*>(&received), echo->data(), sizeof(received));
  Flush();
  times_ = {};
  LINALGD_RETURN_IF_ERROR(status_);
  return received == sent ? absl::OkStatus()
                          : Fail(Reason::kDeviceLost, "a copy to the card and back changed");
}

// Whether nothing can still be running.
bool AscendStream::Stop() {
  if (last_wait_ == 0) return true;
  const AclError error = card_.acl().aclrtStreamAbort(stream_);
  if (card_.Check("aclrtStreamAbort", error).ok()) return true;
  // Some firmware cannot abort. A kernel's own fault has halted the stream all the same.
  constexpr std::array kKernelFaults = {kCubeCoreTimeout, kCubeCoreException, kVectorCoreTimeout,
                                        kVectorCoreException};
  return error == kUnsupported && std::ranges::count(kKernelFaults, last_wait_) > 0;
}

AscendStream::~AscendStream() {
  // Destroying a stream does not stop a kernel that hangs, and its buffers are about to be reused.
  const bool quiet = Stop();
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
  const Stretch next{phase, phase == Phase::kKernel ? launch_ : nullptr};
  if (!status_.ok() || next == (stretches_.empty() ? Stretch() : stretches_.back())) return;
  if (events_.size() == stretches_.size()) {
    AclHandle event = nullptr;
    status_ = LINALGD_ACL(card_, aclrtCreateEventExWithFlag, &event, kTimedEvent);
    if (!status_.ok()) return;
    events_.push_back(event);
  }
  status_ = LINALGD_ACL(card_, aclrtRecordEvent, events_[stretches_.size()], stream_);
  stretches_.push_back(next);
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
  launch_ = &launch;
  const absl::Status queued = FindKernel(launch.op)->enqueue(launch, *this);
  for (Buffer& buffer : std::exchange(scratch_, {})) spare_scratch_.emplace(buffer.size(), buffer);
  for (const auto& [key, buffer] : std::exchange(new_copies_, {})) {
    if (queued.ok()) launch_->workspace->KeepCopy(key, buffer);
  }
  if (queued.ok()) return;
  for (LaunchItem& item : launch.items) item.fault = queued;
}

absl::StatusOr<int64_t> AscendStream::Scratch(int64_t size) {
  if (size == 0) return 0;
  const auto spare = spare_scratch_.lower_bound(size);
  // A much larger one is kept for the need that it was made for.
  if (spare != spare_scratch_.end() && spare->first <= 2 * size) {
    scratch_.push_back(std::move(spare_scratch_.extract(spare).mapped()));
  } else {
    LINALGD_ASSIGN_OR_RETURN(Buffer buffer, launch_->workspace->Allocate(size));
    scratch_.push_back(std::move(buffer));
  }
  return AddressOf({scratch_.back().data()});
}

absl::StatusOr<DerivedCopy> AscendStream::CopyOf(const View& input, std::string_view layout,
                                                 int64_t size) {
  if (input.resident_id == nullptr) {
    LINALGD_ASSIGN_OR_RETURN(const int64_t address, Scratch(size));
    return DerivedCopy{address, false};
  }
  CopyKey key{*input.resident_id, std::string(layout)};
  std::optional<Buffer> copy = launch_->workspace->FindCopy(key);
  const bool filled = copy.has_value();
  if (!filled) {
    LINALGD_ASSIGN_OR_RETURN(copy, launch_->workspace->Allocate(size));
    new_copies_.push_back({std::move(key), *copy});
  }
  return DerivedCopy{AddressOf({copies_.emplace_back(*std::move(copy)).data()}), filled};
}

absl::Status AscendStream::Run(const Program& program) {
  if (program.calls.empty()) return absl::OkStatus();
  const std::span<const std::byte> bytes = std::as_bytes(std::span(program.fields));
  LINALGD_ASSIGN_OR_RETURN(const int64_t address, Scratch(std::ssize(bytes)));
  Upload(PointerTo(address), bytes.data(), std::ssize(bytes));
  for (const Program::Call& call : program.calls) {
    if (queued_multiply_adds_ >= kMaxQueuedMultiplyAdds) GiveWay();
    queued_multiply_adds_ += call.multiply_adds;
    Enter(Phase::kKernel);
    if (!status_.ok()) break;
    // An earlier failure on this thread, such as an allocation's, would pass for the launch's.
    card_.acl().aclrtGetLastError(kThisThread);
    const int64_t blocks = std::min(call.units, call.on_cube ? cube_cores() : vector_cores());
    auto* const items = reinterpret_cast<int64_t*>(PointerTo(address)) + call.first_field;
    (card_.kernels().*call.launcher)(static_cast<uint32_t>(blocks), stream_, items, call.items);
    status_ = card_.Check("a kernel's launch", card_.acl().aclrtGetLastError(kThisThread));
  }
  return absl::OkStatus();
}

void AscendStream::Read(int64_t address, int64_t count,
                        std::function<void(std::span<const int64_t>)> use) {
  Reading& reading = readings_.emplace_back(Reading{std::vector<int64_t>(count), std::move(use)});
  Download(reinterpret_cast<std::byte*>(reading.words.data()), PointerTo(address), 8 * count);
}

void AscendStream::Flush() {
  Enter(Phase::kIdle);
  last_wait_ = card_.acl().aclrtSynchronizeStreamWithTimeout(stream_, timeout_ms_);
  status_.Update(card_.Check("aclrtSynchronizeStreamWithTimeout", last_wait_));
  for (size_t i = 0; status_.ok() && i + 1 < stretches_.size(); ++i) {
    float milliseconds = 0;
    status_ = LINALGD_ACL(card_, aclrtEventElapsedTime, &milliseconds, events_[i], events_[i + 1]);
    const Seconds time(milliseconds / 1000);
    Launch* const launch = stretches_[i].launch;
    (launch != nullptr ? times_.kernel : times_.transfer) += time;
    if (launch != nullptr) launch->time += time;
  }
  queued_multiply_adds_ = 0;
  stretches_.clear();
  if (status_.ok()) staging_->DeliverAndReset();
}

void AscendStream::GiveWay() {
  Flush();
  if (status_.ok() && launch_->turn != nullptr && launch_->turn->MustPause())
    launch_->turn->Pause();
}

absl::StatusOr<StreamTimes> AscendStream::Synchronize() {
  Flush();
  // Another stream may have found the card's memory to be bad.
  status_.Update(card_.CheckNotLost());
  card_.RecordBatch(status_.ok());
  LINALGD_RETURN_IF_ERROR(status_);
  for (const Reading& reading : std::exchange(readings_, {})) reading.use(reading.words);
  spare_scratch_.clear();
  copies_.clear();
  return std::exchange(times_, {});
}

}  // namespace linalgd::ascend
