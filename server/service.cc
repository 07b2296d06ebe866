#include "server/service.h"

#include <algorithm>
#include <random>

#include "kernels/cpu/cpu_device.h"
#include "server/grpc_bytes.h"
#include "server/transient.h"
#include "server/unread_replies.h"

namespace linalgd {
namespace {

constexpr int kMaxPageSize = 1000;
// Listings and descriptions have room of their own, so that a full queue does not hide them.
constexpr int64_t kMaxUnreadAnswerBytes = 8 << 20;

// A call of one request and one reply. It holds the reply's memory until the client has taken that,
// or is given up on.
class UnaryCall : public CallHandler {
 public:
  UnaryCall(Call& call, Engine& engine, UnreadReplies& unread, int64_t max_message_bytes,
            absl::Status admission)
      : call_(call),
        engine_(engine),
        max_message_bytes_(max_message_bytes),
        unread_(unread),
        admission_(std::move(admission)) {
    call.Read(&bytes_);
  }

 protected:
  virtual void OnRequest() = 0;

  int64_t request_bytes() const { return static_cast<int64_t>(bytes_.Length()); }

  // Drops the raw request once it is parsed, so that a queued job holds its tensors only once.
  Parsed Consume(google::protobuf::Message& request) {
    Parsed parsed = admission_.ok() ? Parse(bytes_, request, max_message_bytes_, engine_)
                                    : Parsed{{admission_}};
    bytes_.Clear();
    return parsed;
  }

  void Reply(const absl::Status& status, const google::protobuf::Message& response, Lease lease) {
    lease_ = std::move(lease);
    unread_.Add(&call_.context());
    status.ok() ? call_.Reply(Serialize(response)) : call_.Finish(status);
  }

  Call& call_;
  Engine& engine_;
  const int64_t max_message_bytes_;

 private:
  // If the read failed because the message was too large, gRPC has already said so.
  void OnReadDone(bool ok) final {
    ok || !admission_.ok()
        ? OnRequest()
        : call_.Finish(Fail(Reason::kBadRequest, "the call has no request; expected one"));
  }
  void OnDone() final { unread_.Remove(&call_.context()); }

  UnreadReplies& unread_;
  const absl::Status admission_;
  grpc::ByteBuffer bytes_;
  Lease lease_;
};

// One that runs a job. It lives until the completion has replied.
template <typename Request, typename Response>
class UnaryJob final : public UnaryCall {
 public:
  using UnaryCall::UnaryCall;

 private:
  absl::StatusOr<Job> Decode() {
    Transient<Request> request(request_bytes());
    const Parsed parsed = Consume(*request);
    LINALGD_RETURN_IF_ERROR(parsed.status);
    LINALGD_ASSIGN_OR_RETURN(Job job, wire::DecodeJob(&*request));
    for (const Input& input : job.inputs) {
      if (!std::holds_alternative<TensorSpec>(input.source)) continue;
      return Fail(Reason::kBadRequest, "input ", Quoted(input.name),
                  " is chunked; expected its elements inline, since only ExecuteStream has chunks");
    }
    deadline_ = job.deadline = std::min(
        job.deadline, DeadlineAfter(call_.context().deadline() - std::chrono::system_clock::now()));
    return job;
  }

  void OnRequest() override {
    absl::StatusOr<Job> job = Decode();
    const Encoding encoding = job.ok() ? job->encoding : Encoding::kRaw;
    job_ = engine_.Submit(std::move(job),
                          {.max_reply_bytes = max_message_bytes_, .runs_brief_jobs = true},
                          [this, encoding](const absl::StatusOr<Result>& result, Lease lease) {
                            Response response;
                            if (result.ok()) wire::EncodeResult(*result, encoding, &response);
                            Reply(result.status(), response, std::move(lease));
                          });
    if (cancelled_) OnCancel();
    call_.RequestChore();
  }

  void OnCancel() override {
    cancelled_ = true;
    // A client's deadline reaches us as a cancellation, a little before our own clock gets there.
    const bool expired = Clock::now() + std::chrono::milliseconds(10) >= deadline_;
    if (job_ != nullptr) {
      engine_.Abort(job_,
                    Fail(expired ? Reason::kExpired : Reason::kCancelled, "the call ended first"));
    }
  }

  Clock::time_point deadline_ = Clock::time_point::max();
  JobHandle job_;
  bool cancelled_ = false;
};

// One that is answered on the spot.
template <typename Request, typename Response>
class UnaryAnswer final : public UnaryCall {
 public:
  using Fill = std::function<absl::Status(const Request&, Response&)>;

  template <typename... Common>
  UnaryAnswer(Budget& answers, Fill fill, Common&&... common)
      : UnaryCall(std::forward<Common>(common)...), answers_(answers), fill_(std::move(fill)) {}

 private:
  void OnRequest() override {
    Request request;
    Response response;
    absl::Status status = Consume(request).status;
    if (status.ok()) status = fill_(request, response);
    std::optional<Lease> lease = answers_.TryLease(static_cast<int64_t>(response.ByteSizeLong()));
    if (!lease)
      status = Fail(Reason::kQueueFull, "too many listings are unread; retry with backoff");
    Reply(status, response, std::move(lease).value_or(Lease()));
  }

  Budget& answers_;
  const Fill fill_;
};

std::string NewInstanceId() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

class Service {
 public:
  Service(Engine& engine, JobStreams& streams, const Tokens& tokens, const Config& config)
      : engine_(engine), streams_(streams), tokens_(tokens), config_(config) {}

  template <typename Request, typename Response>
  std::shared_ptr<CallHandler> RunJob(Call& call) {
    return std::make_shared<UnaryJob<Request, Response>>(
        call, engine_, unread_, config_.max_message_bytes,
        tokens_.Check(call.context(), Right::kUse));
  }

  std::shared_ptr<CallHandler> ExecuteStream(Call& call) {
    return streams_.Open(call, tokens_.Check(call.context(), Right::kUse));
  }

  std::shared_ptr<CallHandler> ListTensors(Call& call) {
    return Answer<v1::ListTensorsRequest, v1::ListTensorsResponse>(
        Right::kAdmin, call, [this](const auto& list, auto& response) {
          const int size = list.page_size();
          if (size < 0)
            return Fail(Reason::kBadRequest, "page_size is ", size, "; expected 0 or more");
          wire::EncodeResidentPage(
              engine_.store().List(list.page_token(),
                                   size == 0 ? kMaxPageSize : std::min(size, kMaxPageSize)),
              &response);
          return absl::OkStatus();
        });
  }

  std::shared_ptr<CallHandler> DeleteTensor(Call& call) {
    return Answer<v1::DeleteTensorRequest, v1::DeleteTensorResponse>(
        Right::kAdmin, call,
        [this](const auto& removal, auto&) { return engine_.store().Delete(removal.id()); });
  }

  std::shared_ptr<CallHandler> GetServerInfo(Call& call) {
    return Answer<v1::GetServerInfoRequest, v1::ServerInfo>(
        Right::kUse, call, [this](const auto&, auto& response) {
          wire::EncodeServerInfo({LINALGD_VERSION, instance_id_, engine_.devices(),
                                  cpu::SimdTarget(), config_.Limits(), engine_.operations()},
                                 &response);
          return absl::OkStatus();
        });
  }

 private:
  template <typename Request, typename Response>
  std::shared_ptr<CallHandler> Answer(Right needed, Call& call,
                                      typename UnaryAnswer<Request, Response>::Fill fill) {
    return std::make_shared<UnaryAnswer<Request, Response>>(
        *answers_, std::move(fill), call, engine_, unread_, config_.max_message_bytes,
        tokens_.Check(call.context(), needed));
  }

  Engine& engine_;
  JobStreams& streams_;
  const Tokens& tokens_;
  const Config& config_;
  UnreadReplies unread_{config_.engine.stall_timeout};
  const std::shared_ptr<Budget> answers_ = std::make_shared<Budget>(kMaxUnreadAnswerBytes);
  const std::string instance_id_ = NewInstanceId();
};

}  // namespace

Routes LinalgRoutes(Engine& engine, JobStreams& streams, const Tokens& tokens,
                    const Config& config) {
  const auto service = std::make_shared<Service>(engine, streams, tokens, config);
  Routes routes;
  const auto add = [&](const char* method, auto handle) {
    routes[absl::StrCat("/linalgd.v1.Linalg/", method)] = std::bind_front(handle, service);
  };
  add("SolveTriangular", &Service::RunJob<v1::SolveTriangularRequest, v1::SolveTriangularResponse>);
  add("ArgMin", &Service::RunJob<v1::ArgMinRequest, v1::ArgMinResponse>);
  add("Execute", &Service::RunJob<v1::Job, v1::Result>);
  add("ExecuteStream", &Service::ExecuteStream);
  add("ListTensors", &Service::ListTensors);
  add("DeleteTensor", &Service::DeleteTensor);
  add("GetServerInfo", &Service::GetServerInfo);
  return routes;
}

Router RouterFor(Routes routes) {
  return [routes = std::move(routes)](Call& call) {
    const auto route = routes.find(call.context().method());
    return route != routes.end() ? route->second(call) : Refuse(call, {grpc::UNIMPLEMENTED, ""});
  };
}

}  // namespace linalgd
