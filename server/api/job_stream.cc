#include "server/api/job_stream.h"

#include <utility>

#include "server/api/inline_jobs.h"

namespace linalgd {
namespace {

// At shutdown, how long a client has to close its stream before we close it once it is idle.
constexpr std::chrono::milliseconds kShutdownGrace{250};

// Replies that may wait for the next one, to share its system call.
constexpr int kMaxUnflushedFrames = 16;

absl::Status Cancelled() { return Fail(Reason::kCancelled, "the client cancelled the job"); }

}  // namespace

JobStream::JobStream(StreamTransport& transport, Engine& engine, const ApiOptions& options)
    : transport_(transport),
      engine_(engine),
      options_(options),
      outbox_(options.stream_unread_bytes) {}

void JobStream::OnJob(uint64_t tag, absl::StatusOr<Job> job,
                      const std::shared_ptr<const Caller>& caller) {
  std::unique_lock lock(mutex_);
  if (broken_ || finished_) return;
  const bool fresh = jobs_.try_emplace(tag).second;
  if (ending_) job = *ending_;
  lock.unlock();
  if (!fresh) {
    return OnBadFrame(tag, Fail(Reason::kBadRequest, "tag ", tag,
                                " is in use; expected a tag with no job in flight"));
  }

  const Encoding encoding = job.ok() ? job->encoding : Encoding::kRaw;
  // One stream must not fill its tenant's part of the queue.
  if (caller->tenant != nullptr && std::exchange(tenant_, caller->tenant) != caller->tenant)
    share_ = tenant_->queue.Part(0.5);
  SubmitOptions options{.caller = caller, .share = &share_};
  if (encoding == Encoding::kList) options.max_reply_bytes = options_.max_message_bytes;
  const auto [handle, is_inline] =
      InlineJobs::Submit(engine_, transport_.CanDefer(), std::move(job), options,
                         [self = shared_from_this(), tag, encoding](
                             const absl::StatusOr<Result>& result, Lease lease) {
                           self->Send(Reply::ForJob(tag, result, encoding, std::move(lease)));
                         });
  if (handle == nullptr) return;
  lock.lock();
  // Only this reaction adds tags, so an entry that is still there is this job's.
  if (const auto entry = jobs_.find(tag); entry != jobs_.end()) entry->second = handle;
  const bool abandoned = broken_;
  const bool defers = is_inline && !std::exchange(deferred_, true);
  lock.unlock();
  if (abandoned) engine_.Abort(handle, Cancelled());
  if (defers) transport_.Defer();
}

void JobStream::OnChunk(uint64_t tag, const Pieces& bytes, bool last) {
  // With no job, it may have crossed the job's answer.
  if (const JobHandle job = Find(tag); job != nullptr) engine_.Feed(job, bytes, last);
}

void JobStream::OnCancelJob(uint64_t tag) {
  const JobHandle job = Find(tag);
  if (job == nullptr) return;
  engine_.Abort(job, Cancelled());
  const std::lock_guard lock(mutex_);
  outbox_.CutShort(tag, Cancelled());
}

// An upload under the same tag cannot go on, since its chunks are now in doubt.
void JobStream::OnBadFrame(uint64_t tag, const absl::Status& why) {
  if (const JobHandle job = Find(tag); job != nullptr && engine_.AwaitsBytes(job)) {
    engine_.Abort(job, why);
  } else {
    Send(Reply::ForBadFrame(tag, why));
  }
}

void JobStream::ReadOn() {
  std::unique_lock lock(mutex_);
  paused_ = outbox_.over_bound();
  if (paused_ || finished_) return;
  lock.unlock();
  transport_.Read();
}

void JobStream::OnReadsEnded(const absl::Status& status) {
  std::unique_lock lock(mutex_);
  ending_ = status;
  const auto jobs = jobs_;
  Pump(std::move(lock));
  for (const auto& [tag, job] : jobs) {
    if (job == nullptr || !engine_.AwaitsBytes(job)) continue;
    engine_.Abort(job, Fail(Reason::kBadRequest, "the stream ended before the job's last chunk"));
  }
}

void JobStream::OnWriteDone(bool ok) {
  if (!ok) OnCancel();
  outgoing_lease_ = {};
  std::unique_lock lock(mutex_);
  if (paused_ && !broken_ && !outbox_.over_bound()) {
    paused_ = false;
    lock.unlock();
    transport_.Read();
    lock.lock();
  }
  writing_ = false;
  Pump(std::move(lock));
}

void JobStream::OnDeferred() {
  InlineJobs::Run(engine_);
  std::unique_lock lock(mutex_);
  deferred_ = false;
  Pump(std::move(lock));
}

void JobStream::OnCancel() {
  std::unique_lock lock(mutex_);
  broken_ = true;
  outbox_.Clear();
  const auto jobs = std::exchange(jobs_, {});
  Pump(std::move(lock));
  for (const auto& [tag, job] : jobs) {
    if (job != nullptr) engine_.Abort(job, Cancelled());
  }
}

void JobStream::OnTransportGone() {
  const std::lock_guard lock(gone_mutex_);
  transport_gone_ = true;
}

void JobStream::Inspect(Clock::time_point now, bool shutdown) {
  std::unique_lock lock(mutex_);
  if (writing_ && now - write_started_ > options_.stall_timeout) {
    lock.unlock();
    const std::lock_guard gone_lock(gone_mutex_);
    if (!transport_gone_) transport_.Cancel();
    return;
  }
  if (shutdown ? !told_of_shutdown_ : !close_at_ && now - opened_ >= options_.stream_max_age) {
    told_of_shutdown_ = shutdown;
    close_at_ = now + (shutdown ? kShutdownGrace : options_.stall_timeout);
    outbox_.Add(Reply::ForDrain(shutdown));
  }
  if (close_at_ && now >= *close_at_ && !ending_) {
    ending_ = Fail(Reason::kDraining, "this stream has been drained; open a new one");
  }
  Pump(std::move(lock));
}

JobHandle JobStream::Find(uint64_t tag) {
  const std::lock_guard lock(mutex_);
  const auto found = jobs_.find(tag);
  return found == jobs_.end() ? nullptr : found->second;
}

void JobStream::Send(Reply reply) {
  std::unique_lock lock(mutex_);
  if (broken_ || finished_) return;
  outbox_.Add(std::move(reply));
  if (!deferred_) Pump(std::move(lock));
}

// Starts the next write, or finishes the call, if either is due.
void JobStream::Pump(std::unique_lock<std::mutex> lock) {
  if (writing_ || finished_) return;
  if (broken_ || (ending_ && jobs_.empty() && outbox_.empty())) {
    finished_ = true;
    const absl::Status status = broken_ ? Cancelled() : *ending_;
    lock.unlock();
    return transport_.Finish(status);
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
  transport_.Write(std::move(frame.bytes), more);
}

}  // namespace linalgd
