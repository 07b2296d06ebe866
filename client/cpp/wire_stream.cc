#include "client/cpp/wire_stream.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "grpcpp/channel.h"

namespace linalgd::sdk {
namespace {

// More than a chunk frame's own fields need.
constexpr int64_t kChunkFrameOverhead = 64;
// The most jobs that wait for company. They do so only while the server has as many to work on.
constexpr size_t kCorkedJobs = 8;
constexpr int kMaxUnflushedFrames = 16;
constexpr std::chrono::milliseconds kAcceptancePatience{250};

}  // namespace

WireStream::WireStream(Replica& replica, grpc::CompletionQueue& queue, const ClientOptions& options,
                       Answer answer, std::string route)
    : replica_(replica),
      options_(options),
      answer_(std::move(answer)),
      route_(std::move(route)),
      stub_(v1::Linalg::NewStub(replica.Channel())),
      call_(stub_->PrepareAsyncExecuteStream(&context_, &queue)),
      started_([this](bool) { call_->ReadInitialMetadata(&accepted_); }),
      accepted_([this](bool) { OnAccepted(); }),
      read_([this](bool ok) { OnRead(ok); }),
      written_([this](bool ok) {
        writing_ = false;
        writes_closed_ |= !ok;
        leaving_ |= !ok;
        Write();
      }),
      finished_([this](bool) { OnFinished(); }) {
  replica.Authorize(context_);
  if (!route_.empty()) context_.AddMetadata(kRouteHeader, route_);
  call_->StartCall(&started_);
}

// A stream that failed has no header, and then the read fails too.
void WireStream::OnAccepted() {
  const auto& headers = context_.GetServerInitialMetadata();
  if (const auto limit = headers.find(wire::kMessageLimitHeader); limit != headers.end()) {
    if (!absl::SimpleAtoi({limit->second.data(), limit->second.size()}, &message_limit_))
      message_limit_ = 0;
    message_limit_ = std::max(message_limit_, wire::kLeastMessageLimit);
    knows_traces_ = headers.contains(wire::kTracesHeader);
    replica_.late = false;
    const std::string uri = context_.peer();
    peer_ = absl::StrReplaceAll(uri.substr(uri.find(':') + 1), {{"%5B", "["}, {"%5D", "]"}});
  }
  call_->Read(&incoming_, &read_);
}

void WireStream::OnRead(bool ok) {
  if (ok) {
    Receive(incoming_);
    read_due_ = true;
    corked_ = turns_.size() < kCorkedJobs && jobs_.size() >= turns_.size() + kCorkedJobs;
  } else {
    reads_closed_ = leaving_ = true;
  }
  Write();
}

void WireStream::ReadOn() {
  if (std::exchange(read_due_, false)) call_->Read(&incoming_, &read_);
}

void WireStream::Uncork() {
  if (std::exchange(corked_, false)) Write();
}

void WireStream::OnFinished() {
  Error error = replica_.ErrorFrom(status_);
  // A connection that breaks can end a call in any of these ways. We never send a message that
  // is too large, so exhaustion means that the server ran short of room for requests.
  const grpc::StatusCode code = status_.error_code();
  if (code == grpc::OK || code == grpc::CANCELLED || code == grpc::UNKNOWN ||
      code == grpc::INTERNAL || code == grpc::RESOURCE_EXHAUSTED) {
    error = replica_.ErrorFrom({grpc::UNAVAILABLE, "the stream ended: " + status_.error_message()});
  }
  while (!jobs_.empty()) HandBack(jobs_.begin(), error);
  end_ = std::move(error);
}

void WireStream::Receive(v1::StreamResponse& frame) {
  last_frame_ = Clock::now();
  if (frame.has_drain())
    return Leave({Reason::kDraining, "the server at " + replica_.address() + " is draining"});
  const auto found = jobs_.find(frame.tag());
  if (found == jobs_.end()) return;  // It has expired here.
  if (frame.has_error()) return HandBack(found, wire::DecodeError(frame.error()));
  InFlight& job = found->second;
  if (const absl::Status status = ReceiveResult(frame, job); !status.ok()) {
    return HandBack(found, ToError(InContext(status, "the server's reply")));
  }
  if (job.result && job.download.remaining() == 0) HandBack(found, *std::move(job.result));
}

absl::Status WireStream::ReceiveResult(v1::StreamResponse& frame, InFlight& job) const {
  if (frame.has_result()) {
    Result& result = job.result.emplace();
    LINALGD_ASSIGN_OR_RETURN(result, wire::DecodeResult(frame.mutable_result(), job.download));
    job.download_bytes = job.download.remaining();
    const Job& sent = job.pending->job;
    if (result.tensors.size() != sent.returns.size() || result.kept.size() != sent.keeps.size()) {
      return Fail(Reason::kInternal, "it does not have the tensors that the job asked for");
    }
  } else if (frame.has_chunk()) {
    const std::string& data = frame.chunk().data();
    const int64_t left = job.download.remaining() - std::ssize(data);
    if (left < 0 || (frame.chunk().last() && left > 0)) {
      return Fail(Reason::kInternal, "its chunks do not add up to its tensors");
    }
    job.download.Write(data);
    Report(job.download_bytes, left);
  }
  return absl::OkStatus();
}

void WireStream::Leave(const Error& why) {
  leaving_ = true;
  std::erase_if(turns_, [&](uint64_t tag) {
    const auto job = jobs_.find(tag);
    if (job == jobs_.end() || job->second.announced) return false;
    HandBack(job, why);
    return true;
  });
}

void WireStream::Add(std::unique_ptr<PendingJob> job) {
  jobs_[++last_tag_] = {.pending = std::move(job), .added = Clock::now()};
  turns_.push_back(last_tag_);
  Write();
}

void WireStream::ExpireBy(Clock::time_point time) {
  bool silent = false;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto job = next++;
    if (job->second.pending->job.deadline > time) continue;
    silent |= last_frame_ < job->second.added + (time - job->second.added) / 2;
    if (job->second.announced) cancels_.push_back(job->first);
    HandBack(job, Error(Reason::kExpired, "the server at " + replica_.address() +
                                              " did not answer before the deadline"));
  }
  if (silent && !leaving_) {
    replica_.late = true;
    Leave(replica_.ErrorFrom({grpc::UNAVAILABLE, "it has stopped answering"}));
  }
  if (was_accepted()) Write();
}

void WireStream::AbandonIfIgnored(Clock::time_point now) {
  if (was_accepted() || leaving_ || now - opened_ < kAcceptancePatience || !replica_.IsConnected())
    return;
  replica_.late = abandoned_ = leaving_ = true;
  Cancel();
}

void WireStream::Retire() {
  if (std::exchange(leaving_, true)) return;
  abandoned_ = !was_accepted();
  abandoned_ ? Cancel() : Write();
}

size_t WireStream::LoadOf(const std::string& route) const {
  return std::ranges::count_if(jobs_, [&](const auto& job) {
    const auto& affinity = job.second.pending->affinity;
    return affinity != nullptr && affinity->route == route;
  });
}

void WireStream::Write() {
  if (writing_ || finishing_) return;
  if (reads_closed_) {
    finishing_ = true;
    return call_->Finish(&status_, &finished_);
  }
  if (writes_closed_) return;
  if (!cancels_.empty()) {
    SendCancel(cancels_.back());
    return cancels_.pop_back();
  }
  if (corked_ && unflushed_ == 0) return;
  while (!turns_.empty()) {
    const uint64_t tag = turns_.front();
    turns_.pop_front();
    v1::StreamRequest frame;
    if (FillFrame(tag, frame)) return Send(frame);
  }
  // The job that was to flush them has gone. No job has this tag, so the frame does nothing else.
  if (unflushed_ > 0) return SendCancel(0);
  // Not before its last job is over, since that may yet have to be cancelled.
  if (leaving_ && jobs_.empty()) {
    writing_ = writes_closed_ = true;
    call_->WritesDone(&written_);
  }
}

// Jobs that have queued up share a system call.
void WireStream::Send(const v1::StreamRequest& frame) {
  const bool holds = frame.has_job() && !turns_.empty() && unflushed_ < kMaxUnflushedFrames;
  unflushed_ = holds ? unflushed_ + 1 : 0;
  writing_ = true;
  call_->Write(frame, holds ? grpc::WriteOptions().set_buffer_hint() : grpc::WriteOptions(),
               &written_);
}

void WireStream::SendCancel(uint64_t tag) {
  v1::StreamRequest frame;
  frame.set_tag(tag);
  frame.mutable_cancel();
  Send(frame);
}

// False if the tag has nothing to write after all.
bool WireStream::FillFrame(uint64_t tag, v1::StreamRequest& frame) {
  const auto found = jobs_.find(tag);
  if (found == jobs_.end()) return false;
  InFlight& job = found->second;
  const int64_t chunk_bytes = std::min(wire::kChunkBytes, message_limit_ - kChunkFrameOverhead);
  frame.set_tag(tag);
  if (job.announced) {
    wire::EncodeChunk(job.upload, chunk_bytes, frame.mutable_chunk());
    Report(job.pending->bytes, job.upload.remaining());
  } else {
    job.announced = true;
    const auto encode = [&](ByteCursor* chunks) {
      frame.clear_job();
      wire::EncodeJob(job.pending->job, chunks, frame.mutable_job());
      if (!knows_traces_) frame.mutable_job()->clear_traceparent();
      return static_cast<int64_t>(frame.ByteSizeLong()) <= message_limit_;
    };
    const bool fits = (job.pending->bytes <= chunk_bytes && encode(nullptr)) || encode(&job.upload);
    if (!fits) {
      HandBack(found, Error(Reason::kTooLarge,
                            absl::StrCat("the job's steps alone take ", frame.ByteSizeLong(),
                                         " bytes; one message holds ", message_limit_)));
      return false;
    }
  }
  if (job.upload.remaining() > 0) turns_.push_back(tag);
  return true;
}

void WireStream::HandBack(Jobs::iterator job, Outcome outcome) {
  answer_(std::move(jobs_.extract(job).mapped().pending), std::move(outcome));
}

void WireStream::Report(int64_t total, int64_t remaining) const {
  if (options_.on_progress) options_.on_progress(total - remaining, total);
}

}  // namespace linalgd::sdk
