// One stream of tagged jobs: which are in flight, what to write next, and when to end. It knows
// nothing of gRPC.
//
// Threading: the methods that react to the transport run one at a time, but for OnDeferred. That,
// Inspect and the jobs' completions may run beside them. Completions share ownership of the stream,
// so it may outlive its transport.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "server/api/options.h"
#include "server/api/outbox.h"
#include "server/engine/engine.h"

namespace linalgd {

// What a stream needs of its call. One read and one write may be under way, and nothing follows
// Finish but perhaps Cancel.
class StreamTransport {
 public:
  virtual ~StreamTransport() = default;
  virtual void Read() = 0;
  // With `more`, the frame may wait for the next one.
  virtual void Write(std::string frame, bool more) = 0;
  virtual void Finish(const absl::Status& status) = 0;
  virtual void Cancel() = 0;
  // While a frame is being handled: whether Defer may be used, which has OnDeferred called soon on
  // the same thread.
  virtual bool CanDefer() const = 0;
  virtual void Defer() = 0;
};

// Make one with std::make_shared. The engine and the options outlive it.
class JobStream : public std::enable_shared_from_this<JobStream> {
 public:
  JobStream(StreamTransport& transport, Engine& engine, const ApiOptions& options);

  // --- The client's frames. After each comes ReadOn or OnReadsEnded.
  void OnJob(uint64_t tag, absl::StatusOr<Job> job, const std::shared_ptr<const Caller>& caller);
  void OnChunk(uint64_t tag, const Pieces& bytes, bool last);
  void OnCancelJob(uint64_t tag);
  void OnBadFrame(uint64_t tag, const absl::Status& why);
  void ReadOn();
  // The stream ends with `status` once its jobs are answered.
  void OnReadsEnded(const absl::Status& status);

  // --- The transport's other events.
  void OnWriteDone(bool ok);
  void OnDeferred();
  void OnCancel();
  void OnTransportGone();

  // Retires the stream if it is old or the server is stopping, and cancels it if it has stalled.
  void Inspect(Clock::time_point now, bool shutdown);

 private:
  JobHandle Find(uint64_t tag);
  void Send(Reply reply);
  void Pump(std::unique_lock<std::mutex> lock);

  StreamTransport& transport_;
  Engine& engine_;
  const ApiOptions& options_;
  const Tenant* tenant_ = nullptr;  // That of the last job, and so of `share_`.
  QueueShare share_;
  const Clock::time_point opened_ = Clock::now();
  Lease outgoing_lease_;

  std::mutex gone_mutex_;
  bool transport_gone_ = false;

  // The engine is called without this, since it may run a completion at once.
  std::mutex mutex_;
  // A tag is in use from its job's first frame until its answer's last. Null if it was refused.
  std::unordered_map<uint64_t, JobHandle> jobs_;
  Outbox outbox_;
  Clock::time_point write_started_;
  std::optional<Clock::time_point> close_at_;  // Set once the drain notice is queued.
  std::optional<absl::Status> ending_;         // The status to end with once all is answered.
  bool told_of_shutdown_ = false;
  int unflushed_ = 0;
  bool deferred_ =
      false;  // Until OnDeferred, replies start no write, so that they go out together.
  bool paused_ = false;
  bool writing_ = false;  // With `finished_`, it says who may write or finish.
  bool broken_ = false;
  bool finished_ = false;
};

}  // namespace linalgd
