// One ExecuteStream call on a completion queue: it writes jobs and their chunks, and puts replies
// together. Not thread-safe; the transport's lock guards it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "client/cpp/transport.h"
#include "grpcpp/completion_queue.h"
#include "linalgd/v1/linalgd.grpc.pb.h"
#include "proto/codec.h"

namespace linalgd::sdk {

struct PendingJob {
  Job job;
  Transport::Done done;
  int64_t bytes = 0;
  Clock::time_point not_before;
  int attempts = 0;
  int devices_lost = 0;
  std::optional<Error> last_error;
  std::shared_ptr<Affinity> affinity;  // Null for a job that takes its turn.
  std::string sent_to;                 // For one that has it,
  int replicas_to_try = 0;             // with how many there were.
};

// What a tag on the completion queue points to.
using Event = std::function<void(bool ok)>;

class WireStream {
 public:
  // Hands a job back with its answer, or with the reason why this stream has none.
  using Answer = std::function<void(std::unique_ptr<PendingJob>, Outcome)>;

  WireStream(Replica& replica, grpc::CompletionQueue& queue, const ClientOptions& options,
             Answer answer, std::string route);

  // The server has accepted the stream and has not asked us to leave it.
  bool ready() const { return message_limit_ > 0 && !leaving_; }
  bool leaving() const { return leaving_; }
  bool was_accepted() const { return message_limit_ > 0; }
  // Set once it has ended and may be destroyed.
  const std::optional<Error>& end() const { return end_; }
  size_t load() const { return jobs_.size(); }
  size_t LoadOf(const std::string& route) const;
  const std::string& route() const { return route_; }  // Empty for a plain stream.
  const std::string& peer() const { return peer_; }    // "IP:PORT", once it is accepted.
  Clock::time_point opened() const { return opened_; }
  Clock::time_point last_used() const { return std::max(opened_, last_frame_); }

  void Add(std::unique_ptr<PendingJob> job);  // It must be ready.
  // Call it after every event, once the answers are delivered. Starting a read costs a system call.
  void ReadOn();
  // After a reply, new jobs wait a moment for those that the next replies will bring, to share a
  // system call. So call Uncork as soon as no event is ready.
  bool corked() const { return corked_; }
  void Uncork();
  // Gives up on the jobs whose deadlines have passed. If the server has said nothing for the second
  // half of such a job's wait, it may be frozen, so the stream takes no more. Its successor is not
  // ready until the server answers again.
  void ExpireBy(Clock::time_point time);
  // Ends a stream that a connected server has long failed to accept, so that another can be tried.
  void AbandonIfIgnored(Clock::time_point now);
  bool abandoned() const { return abandoned_; }
  // Closes a stream that has no jobs.
  void Retire();
  void Cancel() { context_.TryCancel(); }

 private:
  struct InFlight {
    std::unique_ptr<PendingJob> pending;
    bool announced = false;  // Its job frame has been written.
    Clock::time_point added;
    ByteCursor upload;
    std::optional<Result> result;
    ByteCursor download;
    int64_t download_bytes = 0;
  };
  using Jobs = std::map<uint64_t, InFlight>;

  void OnAccepted();
  void OnRead(bool ok);
  void OnFinished();
  void Receive(v1::StreamResponse& frame);
  absl::Status ReceiveResult(v1::StreamResponse& frame, InFlight& job) const;
  void Leave(const Error& why);  // Hands back the jobs that it has not yet sent.
  void Write();
  void Send(const v1::StreamRequest& frame);
  void SendCancel(uint64_t tag);
  bool FillFrame(uint64_t tag, v1::StreamRequest& frame);
  void HandBack(Jobs::iterator job, Outcome outcome);
  void Report(int64_t total, int64_t remaining) const;

  Replica& replica_;
  const ClientOptions& options_;
  const Answer answer_;
  const std::string route_;
  std::string peer_;
  const std::unique_ptr<v1::Linalg::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientAsyncReaderWriter<v1::StreamRequest, v1::StreamResponse>> call_;
  v1::StreamResponse incoming_;
  grpc::Status status_;
  Event started_, accepted_, read_, written_, finished_;

  Jobs jobs_;
  // Tags with a frame to write. An upload goes to the back after each chunk, so it holds up
  // nothing.
  std::deque<uint64_t> turns_;
  std::vector<uint64_t> cancels_;  // Tags that expired here, whose replies are not wanted.
  const Clock::time_point opened_ = Clock::now();
  uint64_t last_tag_ = 0;
  Clock::time_point last_frame_;
  int64_t message_limit_ = 0;
  bool knows_traces_ = false;  // An earlier release would refuse a job that had one.
  bool read_due_ = false;
  bool writing_ = false;
  bool corked_ = false;
  int unflushed_ = 0;  // Frames that gRPC is holding back.
  bool writes_closed_ = false;
  bool reads_closed_ = false;
  bool finishing_ = false;
  bool leaving_ = false;
  bool abandoned_ = false;
  std::optional<Error> end_;
};

}  // namespace linalgd::sdk
