// An interceptor cannot refuse a call, so this one replaces each answer with the refusal.

#include "server/reflection_guard.h"

#include "absl/strings/match.h"
#include "google/protobuf/unknown_field_set.h"
#include "grpcpp/server_context.h"
#include "server/grpc_bytes.h"

namespace linalgd {
namespace {

using grpc::experimental::InterceptionHookPoints;

// A ServerReflectionResponse with an error_response. Its class is private to gRPC's library.
std::string ErrorResponse(const grpc::Status& status) {
  google::protobuf::UnknownFieldSet error;
  error.AddVarint(1, status.error_code());
  error.AddLengthDelimited(2, status.error_message());
  std::string bytes;
  static_cast<void>(error.SerializeToString(&bytes));
  google::protobuf::UnknownFieldSet response;
  response.AddLengthDelimited(7, bytes);
  static_cast<void>(response.SerializeToString(&bytes));
  return bytes;
}

class Guard final : public grpc::experimental::Interceptor {
 public:
  Guard(const Tokens& tokens, const grpc::ServerContextBase& call) : tokens_(tokens), call_(call) {}

  void Intercept(grpc::experimental::InterceptorBatchMethods* batch) override {
    const bool answers =
        batch->QueryInterceptionHookPoint(InterceptionHookPoints::PRE_SEND_MESSAGE);
    const bool ends = batch->QueryInterceptionHookPoint(InterceptionHookPoints::PRE_SEND_STATUS);
    const grpc::Status verdict =
        answers || ends ? ToGrpcStatus(tokens_.Check(call_, Right::kUse)) : grpc::Status();
    if (!verdict.ok() && answers)
      *batch->GetSerializedSendMessage() = Adopt(ErrorResponse(verdict));
    if (!verdict.ok() && ends) batch->ModifySendStatus(verdict);
    batch->Proceed();
  }

 private:
  const Tokens& tokens_;
  const grpc::ServerContextBase& call_;
};

class Factory final : public grpc::experimental::ServerInterceptorFactoryInterface {
 public:
  explicit Factory(const Tokens& tokens) : tokens_(tokens) {}

  grpc::experimental::Interceptor* CreateServerInterceptor(
      grpc::experimental::ServerRpcInfo* call) override {
    const bool reflects =
        call->method() != nullptr && absl::StartsWith(call->method(), "/grpc.reflection.");
    return reflects ? new Guard(tokens_, *call->server_context()) : nullptr;
  }

 private:
  const Tokens& tokens_;
};

}  // namespace

std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> NewReflectionGuard(
    const Tokens& tokens) {
  return std::make_unique<Factory>(tokens);
}

}  // namespace linalgd
