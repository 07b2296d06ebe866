#include "server/api/job_streams.h"

#include <vector>

#include "proto/transient.h"
#include "server/api/requests.h"

namespace linalgd {
namespace {

constexpr std::chrono::milliseconds kInspectionPeriod{50};

}  // namespace

// Turns a call's events and bytes into a stream's frames, and back.
class JobStreams::StreamCall final : public CallHandler, private StreamTransport {
 public:
  StreamCall(JobStreams& owner, Call& call, Lease slot, const Tokens& tokens)
      : owner_(owner),
        call_(call),
        tokens_(tokens),
        slot_(std::move(slot)),
        stream_(std::make_shared<JobStream>(static_cast<StreamTransport&>(*this), owner.engine_,
                                            owner.options_)) {
    call.context().AddInitialMetadata(wire::kMessageLimitHeader,
                                      absl::StrCat(owner.options_.max_message_bytes));
    call.context().AddInitialMetadata(wire::kTracesHeader, "1");
    call.SendHeaders();
    Read();
    const std::lock_guard lock(owner_.mutex_);
    owner_.open_.insert(stream_);
  }

 private:
  void Read() override { call_.Read(&incoming_); }
  void Write(std::string frame, bool more) override { call_.Write(Adopt(std::move(frame)), more); }
  void Finish(const absl::Status& status) override { call_.Finish(status); }
  void Cancel() override { call_.context().TryCancel(); }
  bool CanDefer() const override { return call_.on_poller(); }
  void Defer() override { call_.Defer(); }

  void OnReadDone(bool ok) override {
    const absl::Status fatal = ok ? HandleFrame() : absl::OkStatus();
    incoming_.Clear();
    ok&& fatal.ok() ? stream_->ReadOn() : stream_->OnReadsEnded(fatal);
  }
  void OnWriteDone(bool ok) override { stream_->OnWriteDone(ok); }
  void OnDeferred() override { stream_->OnDeferred(); }
  void OnCancel() override { stream_->OnCancel(); }
  void OnDone() override {
    stream_->OnTransportGone();
    const std::lock_guard lock(owner_.mutex_);
    owner_.open_.erase(stream_);
  }

  // Fails only if the frame cannot be pinned on a tag.
  absl::Status HandleFrame() {
    using Frame = v1::StreamRequest;
    const wire::Screening found =
        ScreenMessage(incoming_, *Frame::descriptor(), owner_.options_.max_message_bytes);
    if (!found.tag) return found.status;
    const uint64_t tag = *found.tag;
    if (found.frame_field == Frame::kJobFieldNumber) {
      if (const int64_t version = tokens_.version();
          std::exchange(tokens_version_, version) != version)
        rights_ = tokens_.RightsOf(call_.context());
      stream_->OnJob(tag, rights_.use.ok() ? DecodeJob(found) : rights_.use, rights_.caller);
    } else if (!found.status.ok()) {
      stream_->OnBadFrame(tag, found.status);
    } else if (found.frame_field == Frame::kChunkFieldNumber) {
      const ByteRange data(incoming_, found.chunk.offset, found.chunk.size);
      stream_->OnChunk(tag, data.pieces(), found.chunk.last);
    } else if (found.frame_field == Frame::kCancelFieldNumber) {
      stream_->OnCancelJob(tag);
    } else {
      stream_->OnBadFrame(tag, Fail(Reason::kBadRequest,
                                    "the frame is empty; expected a job, a chunk or a cancel"));
    }
    return absl::OkStatus();
  }

  // Frees the raw and the parsed frame, so that a queued job holds its tensors only once.
  absl::StatusOr<Job> DecodeJob(const wire::Screening& found) {
    Transient<v1::StreamRequest> frame(static_cast<int64_t>(incoming_.Length()));
    const absl::StatusOr<Lease> growth =
        ParseRequest(incoming_, found, *frame, owner_.engine_, *rights_.caller->tenant);
    incoming_.Clear();
    LINALGD_RETURN_IF_ERROR(growth.status());
    return wire::DecodeJob((*frame).mutable_job());
  }

  JobStreams& owner_;
  Call& call_;
  const Tokens& tokens_;
  int64_t tokens_version_ = -1;  // That of `rights_`.
  Rights rights_;
  const Lease slot_;
  const std::shared_ptr<JobStream> stream_;
  grpc::ByteBuffer incoming_;
};

JobStreams::JobStreams(Engine& engine, const ApiOptions& options)
    : engine_(engine),
      options_(options),
      slots_(std::make_shared<Budget>(options.max_open_streams)),
      timer_(kInspectionPeriod, [this] { Inspect(); }) {}

// Tenants share the slots as they share the queue.
std::optional<Lease> JobStreams::TakeSlot(const Tenant& tenant) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Budget>& share = shares_[&tenant];
  if (share == nullptr) share = std::make_shared<Budget>(slots_, 1);
  share->SetFraction(tenant.queue.jobs->fraction());
  return share->TryLease(1);
}

std::shared_ptr<CallHandler> JobStreams::Open(Call& call, const Tokens& tokens) {
  const Rights rights = tokens.RightsOf(call.context());
  absl::Status admission = rights.use;
  if (admission.ok()) {
    if (std::optional<Lease> slot = TakeSlot(*rights.caller->tenant))
      return std::make_shared<StreamCall>(*this, call, *std::move(slot), tokens);
    admission = Fail(
        Reason::kQueueFull, slots_->used() < slots_->capacity() ? "the tenant's share of " : "",
        options_.max_open_streams,
        " streams are open, and no more may be (--max-open-streams); retry with backoff");
  }
  // It is counted and logged as a job would be.
  engine_.Submit(admission, {.caller = rights.caller}, [](const auto&, Lease) {});
  return Refuse(call, ToGrpcStatus(admission));
}

void JobStreams::Drain() {
  draining_ = true;
  Inspect();
}

void JobStreams::Inspect() {
  std::unique_lock lock(mutex_);
  const std::vector streams(open_.begin(), open_.end());
  lock.unlock();
  for (const auto& stream : streams) stream->Inspect(Clock::now(), draining_);
}

}  // namespace linalgd
