#include "server/api/service.h"

#include <algorithm>
#include <random>

#include "proto/transient.h"
#include "server/api/inline_jobs.h"
#include "server/api/requests.h"
#include "server/rpc/read_gate.h"
#include "server/rpc/unread_replies.h"

namespace linalgd {
namespace {

constexpr int kMaxPageSize = 1000;
// Listings and descriptions have room of their own, so that a full queue does not hide them.
constexpr int64_t kMaxUnreadAnswerBytes = 8 << 20;

// What the unary calls share.
struct UnaryContext {
  Engine& engine;
  const ApiOptions& options;
  ReadGate gate{options.max_unary_reads};
  UnreadReplies unread{options.stall_timeout};
};

// A call of one request and one reply. It holds the reply's memory until the client has taken that,
// or is given up on.
class UnaryCall : public CallHandler {
 public:
  UnaryCall(bool carries_tensors, Call& call, UnaryContext& context, absl::Status admission,
            std::shared_ptr<const Caller> caller)
      : call_(call),
        engine_(context.engine),
        max_message_bytes_(context.options.max_message_bytes),
        caller_(std::move(caller)),
        context_(context),
        admission_(std::move(admission)) {
    // A caller with no right to be here must not hold up those who have.
    if (carries_tensors && admission_.ok()) {
      context.gate.Read(call, &bytes_);
    } else {
      call.Read(&bytes_);
    }
  }

 protected:
  virtual void OnRequest() = 0;

  int64_t request_bytes() const { return static_cast<int64_t>(bytes_.Length()); }

  // Drops the raw request once it is parsed, so that a queued job holds its tensors only once.
  absl::StatusOr<Lease> Consume(google::protobuf::Message& request) {
    absl::StatusOr<Lease> growth =
        admission_.ok()
            ? ParseRequest(bytes_,
                           ScreenMessage(bytes_, *request.GetDescriptor(), max_message_bytes_),
                           request, engine_, *caller_->tenant)
            : admission_;
    bytes_.Clear();
    return growth;
  }

  void Reply(const absl::Status& status, const google::protobuf::Message& response, Lease lease) {
    lease_ = std::move(lease);
    context_.unread.Add(&call_.context());
    status.ok() ? call_.Reply(Serialize(response)) : call_.Finish(status);
  }

  Call& call_;
  Engine& engine_;
  const int64_t max_message_bytes_;
  const std::shared_ptr<const Caller> caller_;

 private:
  // If the read failed because the message was too large, gRPC has already said so.
  void OnReadDone(bool ok) final {
    ok || !admission_.ok()
        ? OnRequest()
        : call_.Finish(Fail(Reason::kBadRequest, "the call has no request; expected one"));
    context_.gate.Leave(call_);
  }
  void OnDone() final { context_.unread.Remove(&call_.context()); }

  UnaryContext& context_;
  const absl::Status admission_;
  grpc::ByteBuffer bytes_;
  Lease lease_;
};

// One that runs a job. It lives until the completion has replied.
template <typename Request, typename Response>
class UnaryJob final : public UnaryCall {
 public:
  UnaryJob(Call& call, UnaryContext& context, const Rights& rights)
      : UnaryCall(/*carries_tensors=*/true, call, context, rights.use, rights.caller) {}

 private:
  absl::StatusOr<Job> Decode() {
    Transient<Request> request(request_bytes());
    const absl::StatusOr<Lease> growth = Consume(*request);
    LINALGD_RETURN_IF_ERROR(growth.status());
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
    const auto [handle, is_inline] =
        InlineJobs::Submit(engine_, call_.on_poller(), std::move(job),
                           {.max_reply_bytes = max_message_bytes_, .caller = caller_},
                           [this, encoding](const absl::StatusOr<Result>& result, Lease lease) {
                             Response response;
                             if (result.ok()) wire::EncodeResult(*result, encoding, &response);
                             Reply(result.status(), response, std::move(lease));
                           });
    job_ = handle;
    if (cancelled_) OnCancel();
    if (is_inline) call_.Defer();
  }

  void OnDeferred() override { InlineJobs::Run(engine_); }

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

// One that is no job. `fill` calls its last argument once, from any thread.
template <typename Request, typename Response>
class UnaryAnswer final : public UnaryCall {
 public:
  using Done = std::function<void(const absl::Status&, const Response&)>;
  using Fill = std::function<void(const Request&, const Viewer&, const CancelToken&, Done)>;

  template <typename... Common>
  UnaryAnswer(Budget& answers, Fill fill, Common&&... common)
      : UnaryCall(/*carries_tensors=*/false, std::forward<Common>(common)...),
        answers_(answers),
        fill_(std::move(fill)) {}

 private:
  void OnRequest() override {
    Request request;
    const absl::Status status = Consume(request).status();
    status.ok() ? fill_(request, caller_->viewer(), cancel_token_,
                        std::bind_front(&UnaryAnswer::Answer, this))
                : Answer(status, {});
  }

  void OnCancel() override { cancel_token_.Cancel(Reason::kCancelled); }

  void Answer(absl::Status status, const Response& response) {
    std::optional<Lease> lease = answers_.TryLease(static_cast<int64_t>(response.ByteSizeLong()));
    if (!lease)
      status = Fail(Reason::kQueueFull, "too many listings are unread; retry with backoff");
    Reply(status, response, std::move(lease).value_or(Lease()));
  }

  Budget& answers_;
  const Fill fill_;
  CancelToken cancel_token_;
};

std::string NewInstanceId() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

class Service {
 public:
  Service(Engine& engine, JobStreams& streams, const Tokens& tokens, const ApiOptions& options)
      : engine_(engine), streams_(streams), tokens_(tokens), options_(options) {}

  template <typename Request, typename Response>
  std::shared_ptr<CallHandler> RunJob(Call& call) {
    return std::make_shared<UnaryJob<Request, Response>>(call, unary_,
                                                         tokens_.RightsOf(call.context()));
  }

  std::shared_ptr<CallHandler> ExecuteStream(Call& call) { return streams_.Open(call, tokens_); }

  std::shared_ptr<CallHandler> ListTensors(Call& call) {
    return Answer<v1::ListTensorsRequest, v1::ListTensorsResponse>(
        &Rights::manage, call,
        [this](const auto& list, const Viewer& viewer, const CancelToken&, auto done) {
          const int size = list.page_size();
          if (size < 0)
            return done(Fail(Reason::kBadRequest, "page_size is ", size, "; expected 0 or more"),
                        {});
          engine_.List(viewer, list.page_token(),
                       size == 0 ? kMaxPageSize : std::min(size, kMaxPageSize), list.durable(),
                       [done](const absl::StatusOr<ResidentPage>& page) {
                         v1::ListTensorsResponse response;
                         if (page.ok()) wire::EncodeResidentPage(*page, &response);
                         done(page.status(), response);
                       });
        });
  }

  std::shared_ptr<CallHandler> DeleteTensor(Call& call) {
    return Answer<v1::DeleteTensorRequest, v1::DeleteTensorResponse>(
        &Rights::manage, call,
        [this](const auto& removal, const Viewer& viewer, const CancelToken& cancel_token,
               auto done) {
          engine_.Delete({viewer, removal.id(), removal.durable(), removal.tenant()}, cancel_token,
                         [done](const absl::Status& status) { done(status, {}); });
        });
  }

  std::shared_ptr<CallHandler> GetServerInfo(Call& call) {
    return Answer<v1::GetServerInfoRequest, v1::ServerInfo>(
        &Rights::use, call, [this](const auto&, const Viewer&, const CancelToken&, auto done) {
          v1::ServerInfo response;
          wire::EncodeServerInfo({options_.version, instance_id_, engine_.devices(),
                                  engine_.cpu_target(), options_.limits, engine_.operations()},
                                 &response);
          done(absl::OkStatus(), response);
        });
  }

  std::shared_ptr<CallHandler> ListJobs(Call& call) {
    return Answer<v1::ListJobsRequest, v1::ListJobsResponse>(
        &Rights::manage, call,
        [this](const auto&, const Viewer& viewer, const CancelToken&, auto done) {
          v1::ListJobsResponse response;
          wire::EncodeActivity(engine_.DescribeActivity(viewer), &response);
          done(absl::OkStatus(), response);
        });
  }

  std::shared_ptr<CallHandler> CancelJob(Call& call) {
    return Answer<v1::CancelJobRequest, v1::CancelJobResponse>(
        &Rights::manage, call,
        [this](const auto& job, const Viewer& viewer, const CancelToken&, auto done) {
          v1::CancelJobResponse response;
          response.set_found(engine_.Cancel(viewer, job.id()));
          done(absl::OkStatus(), response);
        });
  }

 private:
  template <typename Request, typename Response>
  std::shared_ptr<CallHandler> Answer(absl::Status Rights::* needed, Call& call,
                                      typename UnaryAnswer<Request, Response>::Fill fill) {
    const Rights rights = tokens_.RightsOf(call.context());
    return std::make_shared<UnaryAnswer<Request, Response>>(*answers_, std::move(fill), call,
                                                            unary_, rights.*needed, rights.caller);
  }

  Engine& engine_;
  JobStreams& streams_;
  const Tokens& tokens_;
  const ApiOptions& options_;
  UnaryContext unary_{engine_, options_};
  const std::shared_ptr<Budget> answers_ = std::make_shared<Budget>(kMaxUnreadAnswerBytes);
  const std::string instance_id_ = NewInstanceId();
};

}  // namespace

std::string LinalgServiceName() {
  return std::string(v1::Job::descriptor()->file()->service(0)->full_name());
}

Routes LinalgRoutes(Engine& engine, JobStreams& streams, const Tokens& tokens,
                    const ApiOptions& options) {
  const auto service = std::make_shared<Service>(engine, streams, tokens, options);
  Routes routes;
  const auto add = [&](const char* method, auto handle) {
    routes[absl::StrCat("/", LinalgServiceName(), "/", method)] = std::bind_front(handle, service);
  };
  add("SolveTriangular", &Service::RunJob<v1::SolveTriangularRequest, v1::SolveTriangularResponse>);
  add("ArgMin", &Service::RunJob<v1::ArgMinRequest, v1::ArgMinResponse>);
  add("Execute", &Service::RunJob<v1::Job, v1::Result>);
  add("ExecuteStream", &Service::ExecuteStream);
  add("ListTensors", &Service::ListTensors);
  add("DeleteTensor", &Service::DeleteTensor);
  add("GetServerInfo", &Service::GetServerInfo);
  add("ListJobs", &Service::ListJobs);
  add("CancelJob", &Service::CancelJob);
  return routes;
}

}  // namespace linalgd
