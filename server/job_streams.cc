#include "server/job_streams.h"

#include <optional>
#include <unordered_map>

#include "server/grpc_bytes.h"
#include "server/outbox.h"
#include "server/transient.h"

namespace linalgd {
namespace {

constexpr std::chrono::milliseconds kInspectionPeriod{50};
// At shutdown, how long a client has to close its stream before we close it once it is idle.
constexpr std::chrono::milliseconds kShutdownGrace{250};

// Replies that may wait for the next one, to share its system call.
constexpr int kMaxUnflushedFrames = 16;

absl::Status Cancelled() { return Fail(Reason::kCancelled, "the client cancelled the job"); }

}  // namespace

// Jobs' completions share ownership of this object, so it may outlive the call. `writing_` and
// `finished_` say who may write or finish. The engine is called without the lock, since it may run
// a completion at once.
class JobStreams::JobStream final : public CallHandler,
                                    public std::enable_shared_from_this<JobStream> {
 public:
  JobStream(JobStreams& owner, Call& call)
      : owner_(owner),
        engine_(owner.engine_),
        config_(owner.config_),
        share_(engine_.NewShare()),
        call_(call),
        outbox_(config_.StreamUnreadBytes()) {
    call.context().AddInitialMetadata(wire::kMessageLimitHeader,
                                      absl::StrCat(config_.max_message_bytes));
    call.SendHeaders();
    call_.Read(&incoming_);
  }

  void Inspect(Clock::time_point now, bool shutdown) {
    std::unique_lock lock(mutex_);
    if (writing_ && now - write_started_ > config_.engine.stall_timeout) {
      lock.unlock();
      const std::lock_guard done_lock(done_mutex_);
      if (!done_) call_.context().TryCancel();
      return;
    }
    if (shutdown ? !told_of_shutdown_ : !close_at_ && now - opened_ >= config_.stream_max_age) {
      told_of_shutdown_ = shutdown;
      close_at_ = now + (shutdown ? kShutdownGrace : config_.engine.stall_timeout);
      outbox_.Add(Reply::ForDrain(shutdown));
    }
    if (close_at_ && now >= *close_at_ && !ending_) {
      ending_ = Fail(Reason::kDraining, "this stream has been drained; open a new one");
    }
    Pump(std::move(lock));
  }

 private:
  void OnReadDone(bool ok) override {
    const absl::Status fatal = ok ? HandleFrame() : absl::OkStatus();
    if (!ok || !fatal.ok()) return StopReading(fatal);
    std::unique_lock lock(mutex_);
    paused_ = outbox_.over_bound();
    if (paused_ || finished_) return;
    lock.unlock();
    call_.Read(&incoming_);
  }

  void OnWriteDone(bool ok) override {
    if (!ok) OnCancel();
    outgoing_lease_ = {};
    std::unique_lock lock(mutex_);
    if (paused_ && !broken_ && !outbox_.over_bound()) {
      paused_ = false;
      lock.unlock();
      call_.Read(&incoming_);
      lock.lock();
    }
    writing_ = false;
    Pump(std::move(lock));
  }

  void OnChoreDone() override {
    std::unique_lock lock(mutex_);
    awaiting_chore_ = false;
    Pump(std::move(lock));
  }

  void OnCancel() override {
    std::unique_lock lock(mutex_);
    broken_ = true;
    outbox_.Clear();
    const auto jobs = std::exchange(jobs_, {});
    Pump(std::move(lock));
    for (const auto& [tag, job] : jobs) {
      if (job != nullptr) engine_.Abort(job, Cancelled());
    }
  }

  void OnDone() override {
    const std::shared_ptr<JobStream> self = shared_from_this();
    {
      const std::lock_guard lock(done_mutex_);
      done_ = true;
    }
    const std::lock_guard lock(owner_.mutex_);
    owner_.open_.erase(self);
  }

  // Fails only if the frame cannot be pinned on a tag.
  absl::Status HandleFrame() {
    if (const std::optional<PlainChunk> chunk = FindPlainChunk(incoming_)) {
      if (const JobHandle job = Find(chunk->tag); job != nullptr) {
        engine_.Feed(job, chunk->pieces, chunk->last);
      }
      incoming_.Clear();
      return absl::OkStatus();
    }
    Transient<v1::StreamRequest> message(static_cast<int64_t>(incoming_.Length()));
    v1::StreamRequest& frame = *message;
    Parsed parsed = Parse(incoming_, frame, config_.max_message_bytes, engine_);
    incoming_.Clear();
    if (!parsed.tag) return parsed.status;
    const uint64_t tag = *parsed.tag;
    if (parsed.frame_field == v1::StreamRequest::kJobFieldNumber) {
      absl::StatusOr<Job> job =
          parsed.status.ok() ? wire::DecodeJob(frame.mutable_job()) : parsed.status;
      message.Release();
      parsed.growth = {};
      StartJob(tag, std::move(job));
    } else if (!parsed.status.ok()) {
      RefuseFrame(tag, parsed.status);
    } else if (!frame.has_chunk() && !frame.has_cancel()) {
      RefuseFrame(tag, Fail(Reason::kBadRequest,
                            "the frame is empty; expected a job, a chunk or a cancel"));
    } else if (const JobHandle job = Find(tag); job == nullptr) {
      // It may have crossed the job's answer.
    } else if (frame.has_chunk()) {
      engine_.Feed(job, {frame.chunk().data()}, frame.chunk().last());
    } else {
      engine_.Abort(job, Cancelled());
      const std::lock_guard lock(mutex_);
      outbox_.CutShort(tag, Cancelled());
    }
    return absl::OkStatus();
  }

  JobHandle Find(uint64_t tag) {
    const std::lock_guard lock(mutex_);
    const auto found = jobs_.find(tag);
    return found == jobs_.end() ? nullptr : found->second;
  }

  void StartJob(uint64_t tag, absl::StatusOr<Job> job) {
    std::unique_lock lock(mutex_);
    if (broken_ || finished_) return;
    const bool fresh = jobs_.try_emplace(tag).second;
    if (ending_) job = *ending_;
    lock.unlock();
    if (!fresh) {
      return RefuseFrame(tag, Fail(Reason::kBadRequest, "tag ", tag,
                                   " is in use; expected a tag with no job in flight"));
    }

    const Encoding encoding = job.ok() ? job->encoding : Encoding::kRaw;
    SubmitOptions options{.share = &share_, .runs_brief_jobs = true};

    if (encoding == Encoding::kList) options.max_reply_bytes = config_.max_message_bytes;
    const JobHandle handle =
        engine_.Submit(std::move(job), options,
                       [self = shared_from_this(), tag, encoding](
                           const absl::StatusOr<Result>& result, Lease lease) {
                         self->Send(Reply::ForJob(tag, result, encoding, std::move(lease)));
                       });
    if (handle == nullptr) return;
    lock.lock();
    // Only this reaction adds tags, so an entry that is still there is this job's.
    if (const auto entry = jobs_.find(tag); entry != jobs_.end()) entry->second = handle;
    const bool abandoned = broken_;
    const bool asked = std::exchange(awaiting_chore_, true);
    lock.unlock();
    if (abandoned) engine_.Abort(handle, Cancelled());
    if (!asked) call_.RequestChore();
  }

  // An upload under the same tag cannot go on, since its chunks are now in doubt.
  void RefuseFrame(uint64_t tag, const absl::Status& why) {
    if (const JobHandle job = Find(tag); job != nullptr && engine_.AwaitsBytes(job)) {
      engine_.Abort(job, why);
    } else {
      Send(Reply::ForBadFrame(tag, why));
    }
  }

  void StopReading(const absl::Status& status) {
    std::unique_lock lock(mutex_);
    ending_ = status;
    const auto jobs = jobs_;
    Pump(std::move(lock));
    for (const auto& [tag, job] : jobs) {
      if (job == nullptr || !engine_.AwaitsBytes(job)) continue;
      engine_.Abort(job, Fail(Reason::kBadRequest, "the stream ended before the job's last chunk"));
    }
  }

  void Send(Reply reply) {
    std::unique_lock lock(mutex_);
    if (broken_ || finished_) return;
    outbox_.Add(std::move(reply));
    if (!awaiting_chore_) Pump(std::move(lock));
  }

  // Starts the next write, or finishes the call, if either is due.
  void Pump(std::unique_lock<std::mutex> lock) {
    if (writing_ || finished_) return;
    if (broken_ || (ending_ && jobs_.empty() && outbox_.empty())) {
      finished_ = true;
      const grpc::Status status = broken_ ? grpc::Status::CANCELLED : ToGrpcStatus(*ending_);
      lock.unlock();
      return call_.Finish(status);
    }
    if (outbox_.empty()) return;
    OutgoingFrame frame = outbox_.Take();
    if (frame.ends_job) jobs_.erase(frame.tag);
    const bool more = !outbox_.empty() && unflushed_ < kMaxUnflushedFrames;
    unflushed_ = more ? unflushed_ + 1 : 0;
    writing_ = true;
    write_started_ = Clock::now();
    outgoing_lease_ = std::move(frame.lease);
    lock.unlock();
    call_.Write(Adopt(std::move(frame.bytes)), more);
  }

  JobStreams& owner_;
  Engine& engine_;
  const Config& config_;
  const QueueShare share_;
  Call& call_;
  const Clock::time_point opened_ = Clock::now();

  grpc::ByteBuffer incoming_;
  Lease outgoing_lease_;

  std::mutex done_mutex_;
  bool done_ = false;  // The call is gone.

  std::mutex mutex_;
  // A tag is in use from its job's first frame until its answer's last. Null if it was refused.
  std::unordered_map<uint64_t, JobHandle> jobs_;
  Outbox outbox_;
  Clock::time_point write_started_;
  std::optional<Clock::time_point> close_at_;  // Set once the drain notice is queued.
  std::optional<absl::Status> ending_;         // The status to end with once all is answered.
  bool told_of_shutdown_ = false;
  int unflushed_ = 0;
  bool awaiting_chore_ = false;  // Its replies start no write, so that they go out together.
  bool paused_ = false;
  bool writing_ = false;
  bool broken_ = false;
  bool finished_ = false;
};

JobStreams::JobStreams(Engine& engine, const Config& config)
    : engine_(engine), config_(config), ticker_(kInspectionPeriod, [this] { Inspect(); }) {}

std::shared_ptr<CallHandler> JobStreams::Open(Call& call, absl::Status admission) {
  if (admission.ok() && count() >= config_.max_open_streams) {
    admission =
        Fail(Reason::kQueueFull, config_.max_open_streams,
             " streams are open, and no more may be (--max-open-streams); retry with backoff");
  }
  if (!admission.ok()) {
    engine_.CountRefusal(admission);
    return Refuse(call, ToGrpcStatus(admission));
  }
  auto stream = std::make_shared<JobStream>(*this, call);
  const std::lock_guard lock(mutex_);
  open_.insert(stream);
  return stream;
}

void JobStreams::Drain() {
  draining_ = true;
  Inspect();
}

int64_t JobStreams::count() const {
  const std::lock_guard lock(mutex_);
  return std::ssize(open_);
}

void JobStreams::Inspect() {
  std::unique_lock lock(mutex_);
  const std::vector streams(open_.begin(), open_.end());
  lock.unlock();
  for (const auto& stream : streams) stream->Inspect(Clock::now(), draining_);
}

}  // namespace linalgd
