#include "server/service.h"

#include <algorithm>
#include <random>

#include "kernels/cpu/cpu_device.h"
#include "linalgd/v1/linalgd.grpc.pb.h"
#include "server/grpc_bytes.h"
#include "server/unread_replies.h"

namespace linalgd {
namespace {

using grpc::ByteBuffer;
using grpc::CallbackServerContext;
using grpc::ServerUnaryReactor;

constexpr int kMaxPageSize = 1000;
// Listings and descriptions have room of their own, so that a full queue does not hide them.
constexpr int64_t kMaxUnreadAnswerBytes = 8 << 20;

// Drops the raw request once it is parsed, so that a queued job holds its tensors only once.
Parsed Consume(const ByteBuffer* bytes, google::protobuf::Message& request, int64_t limit,
               Engine& engine) {
  auto& owned = *const_cast<ByteBuffer*>(bytes);
  Parsed parsed = Parse(owned, request, limit, engine);
  owned.Clear();
  return parsed;
}

template <typename Request>
absl::StatusOr<Job> DecodeUnaryJob(const ByteBuffer* bytes, const CallbackServerContext& context,
                                   int64_t limit, Engine& engine) {
  Request request;
  const Parsed parsed = Consume(bytes, request, limit, engine);
  LINALGD_RETURN_IF_ERROR(parsed.status);
  LINALGD_ASSIGN_OR_RETURN(Job job, wire::DecodeJob(&request));
  for (const Input& input : job.inputs) {
    if (!std::holds_alternative<TensorSpec>(input.source)) continue;
    return Fail(Reason::kBadRequest, "input ", Quoted(input.name),
                " is chunked; expected its elements inline, since only ExecuteStream has chunks");
  }
  job.deadline =
      std::min(job.deadline, DeadlineAfter(context.deadline() - std::chrono::system_clock::now()));
  return job;
}

// A unary call. It holds its reply's memory until the client has taken that, or is given up on.
class UnaryCall : public ServerUnaryReactor {
 public:
  UnaryCall(UnreadReplies& unread, CallbackServerContext* context)
      : unread_(unread), context_(context) {}

  void Reply(const absl::Status& status, Lease lease) {
    lease_ = std::move(lease);
    unread_.Add(context_);
    Finish(ToGrpcStatus(status));
  }

 private:
  void OnDone() override {
    unread_.Remove(context_);
    delete this;
  }

  UnreadReplies& unread_;
  CallbackServerContext* const context_;
  Lease lease_;
};

// One that runs a job. gRPC keeps it until the completion has replied.
template <typename Response>
class UnaryJob final : public UnaryCall {
 public:
  UnaryJob(Engine& engine, UnreadReplies& unread, CallbackServerContext* context,
           absl::StatusOr<Job> job, int64_t max_reply_bytes, ByteBuffer* reply)
      : UnaryCall(unread, context),
        engine_(engine),
        deadline_(job.ok() ? job->deadline : Clock::time_point::max()) {
    const Encoding encoding = job.ok() ? job->encoding : Encoding::kRaw;
    job_ =
        engine.Submit(std::move(job), {.max_reply_bytes = max_reply_bytes},
                      [this, encoding, reply](const absl::StatusOr<Result>& result, Lease lease) {
                        if (result.ok()) {
                          Response response;
                          wire::EncodeResult(*result, encoding, &response);
                          *reply = Serialize(response);
                        }
                        Reply(result.status(), std::move(lease));
                      });
  }

 private:
  void OnCancel() override {
    // A client's deadline reaches us as a cancellation, a little before our own clock gets there.
    const bool expired = Clock::now() + std::chrono::milliseconds(10) >= deadline_;
    if (job_ != nullptr) {
      engine_.Abort(job_,
                    Fail(expired ? Reason::kExpired : Reason::kCancelled, "the call ended first"));
    }
  }
  Engine& engine_;
  const Clock::time_point deadline_;
  JobHandle job_;
};

std::string NewInstanceId() {
  std::random_device random;
  return absl::StrCat(absl::Hex(random(), absl::kZeroPad8), absl::Hex(random(), absl::kZeroPad8));
}

using Rpc = v1::Linalg;
using RawService = Rpc::WithRawCallbackMethod_SolveTriangular<Rpc::WithRawCallbackMethod_ArgMin<
    Rpc::WithRawCallbackMethod_Execute<Rpc::WithRawCallbackMethod_ExecuteStream<
        Rpc::WithRawCallbackMethod_ListTensors<Rpc::WithRawCallbackMethod_DeleteTensor<
            Rpc::WithRawCallbackMethod_GetServerInfo<Rpc::Service>>>>>>>;

class Service final : public RawService {
 public:
  Service(Engine& engine, JobStreams& streams, const Tokens& tokens, const Config& config)
      : engine_(engine), streams_(streams), tokens_(tokens), config_(config) {}

  ServerUnaryReactor* SolveTriangular(CallbackServerContext* context, const ByteBuffer* request,
                                      ByteBuffer* reply) override {
    return RunJob<v1::SolveTriangularRequest, v1::SolveTriangularResponse>(context, request, reply);
  }

  ServerUnaryReactor* ArgMin(CallbackServerContext* context, const ByteBuffer* request,
                             ByteBuffer* reply) override {
    return RunJob<v1::ArgMinRequest, v1::ArgMinResponse>(context, request, reply);
  }

  ServerUnaryReactor* Execute(CallbackServerContext* context, const ByteBuffer* request,
                              ByteBuffer* reply) override {
    return RunJob<v1::Job, v1::Result>(context, request, reply);
  }

  RawBidiReactor* ExecuteStream(CallbackServerContext* context) override {
    return streams_.Open(context, tokens_.Check(*context, Right::kUse));
  }

  ServerUnaryReactor* ListTensors(CallbackServerContext* context, const ByteBuffer* request,
                                  ByteBuffer* reply) override {
    return Answer<v1::ListTensorsRequest, v1::ListTensorsResponse>(
        Right::kAdmin, context, request, reply, [this](const auto& list, auto& response) {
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

  ServerUnaryReactor* DeleteTensor(CallbackServerContext* context, const ByteBuffer* request,
                                   ByteBuffer* reply) override {
    return Answer<v1::DeleteTensorRequest, v1::DeleteTensorResponse>(
        Right::kAdmin, context, request, reply,
        [this](const auto& removal, auto&) { return engine_.store().Delete(removal.id()); });
  }

  ServerUnaryReactor* GetServerInfo(CallbackServerContext* context, const ByteBuffer* request,
                                    ByteBuffer* reply) override {
    return Answer<v1::GetServerInfoRequest, v1::ServerInfo>(
        Right::kUse, context, request, reply, [this](const auto&, auto& response) {
          wire::EncodeServerInfo({LINALGD_VERSION, instance_id_, engine_.devices(),
                                  cpu::SimdTarget(), config_.Limits(), engine_.operations()},
                                 &response);
          return absl::OkStatus();
        });
  }

 private:
  template <typename Request, typename Response>
  ServerUnaryReactor* RunJob(CallbackServerContext* context, const ByteBuffer* request,
                             ByteBuffer* reply) {
    const absl::Status admission = tokens_.Check(*context, Right::kUse);
    return new UnaryJob<Response>(
        engine_, unread_, context,
        admission.ok()
            ? DecodeUnaryJob<Request>(request, *context, config_.max_message_bytes, engine_)
            : admission,
        config_.max_message_bytes, reply);
  }

  // A call that is answered on the spot. `handle` fills in the response.
  template <typename Request, typename Response, typename Handle>
  ServerUnaryReactor* Answer(Right needed, CallbackServerContext* context, const ByteBuffer* bytes,
                             ByteBuffer* reply, const Handle& handle) {
    Request request;
    Response response;
    absl::Status status = tokens_.Check(*context, needed);
    if (status.ok()) status = Consume(bytes, request, config_.max_message_bytes, engine_).status;
    if (status.ok()) status = handle(request, response);
    std::optional<Lease> lease = answers_->TryLease(static_cast<int64_t>(response.ByteSizeLong()));
    if (!lease)
      status = Fail(Reason::kQueueFull, "too many listings are unread; retry with backoff");
    if (status.ok()) *reply = Serialize(response);
    auto* call = new UnaryCall(unread_, context);
    call->Reply(status, std::move(lease).value_or(Lease()));
    return call;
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

std::unique_ptr<grpc::Service> NewService(Engine& engine, JobStreams& streams, const Tokens& tokens,
                                          const Config& config) {
  return std::make_unique<Service>(engine, streams, tokens, config);
}

}  // namespace linalgd
