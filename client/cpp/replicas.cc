#include "client/cpp/replicas.h"

#include <algorithm>
#include <thread>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "client/cpp/transport.h"
#include "core/small_file.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/generic/generic_stub.h"
#include "linalgd/v1/linalgd.grpc.pb.h"
#include "proto/codec.h"

namespace linalgd::sdk {
namespace {

std::string ReadPem(const char* name, const std::string& path) {
  if (path.empty()) return "";
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  ThrowIfFailed(InContext(text.status(), name));
  if (!absl::StrContains(*text, "-----BEGIN ")) {
    throw Error(Reason::kBadRequest, absl::StrCat(name, ": ", path, " is not in PEM format"));
  }
  return *text;
}

// Null for plain text.
std::shared_ptr<grpc::ChannelCredentials> TlsCredentials(const ClientOptions& options) {
  if (options.cert.empty() != options.key.empty()) {
    throw Error(Reason::kBadRequest, "a client certificate needs both cert and key");
  }
  if (options.ca.empty() && options.cert.empty()) return nullptr;
  return grpc::SslCredentials(
      {ReadPem("ca", options.ca), ReadPem("key", options.key), ReadPem("cert", options.cert)});
}

// gRPC says little more than that a connection was closed.
const char* LikelyCause(const std::string& failure, bool uses_tls) {
  const std::string text = absl::AsciiStrToLower(failure);
  const auto says = [&](const char* words) { return absl::StrContains(text, words); };
  if (says("empty address list") && uses_tls)
    return "; check that ca, cert and key are valid, and that the last two match";
  if (!says("last error")) return "";
  if (says("not in peer certificate"))
    return "; the server's certificate must name the address (see ca)";
  if (says("handshake") && uses_tls) {
    return "; the TLS handshake failed: the server's certificate is untrusted (see ca), or it does "
           "not use TLS";
  }
  if (!says("socket closed") && !says("reset by peer") && !says("broken pipe")) return "";
  return uses_tls ? "; the server may have refused a missing or untrusted client certificate (see "
                    "cert and key)"
                  : "; if the server uses TLS, it refuses a plain-text client (see ca)";
}

std::shared_ptr<grpc::Channel> NewChannel(const std::string& address,
                                          const std::shared_ptr<grpc::ChannelCredentials>& tls) {
  grpc::ChannelArguments arguments;
  // A name may stand for several replicas; each new stream then goes to the next.
  arguments.SetLoadBalancingPolicyName("round_robin");
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  // gRPC's defaults would leave a restarted replica unused for up to two minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return grpc::CreateCustomChannel(address, tls ? tls : grpc::InsecureChannelCredentials(),
                                   arguments);
}

std::unique_ptr<grpc::ClientContext> ContextFor(const Replica& replica,
                                                Clock::time_point deadline) {
  auto context = std::make_unique<grpc::ClientContext>();
  replica.Authorize(*context);
  if (deadline != Clock::time_point::max()) {
    context->set_deadline(std::chrono::system_clock::now() + (deadline - Clock::now()));
  }
  return context;
}

}  // namespace

void Replica::Authorize(grpc::ClientContext& context) const {
  if (!token.empty()) context.AddMetadata("authorization", "Bearer " + token);
}

bool Replica::IsDown() const {
  return channel->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE;
}

Error ErrorFrom(const grpc::Status& status, const Replica& replica) {
  Error error =
      wire::DecodeStatus({status.error_code(), status.error_message(), status.error_details()});
  if (error.reason == Reason::kUnreachable) {
    error.message = absl::StrCat("no server answers at ", replica.address, " (", error.message, ")",
                                 LikelyCause(error.message, replica.uses_tls));
  }
  return error;
}

void AwaitShutdown(grpc::CompletionQueue& queue) {
  queue.Shutdown();
  void* tag = nullptr;
  for (bool ok = false; queue.Next(&tag, &ok);) {
  }
}

Replicas::Replicas(const std::string& addresses, const ClientOptions& options)
    : wait_for_server_(options.wait_for_server) {
  if (!std::ranges::all_of(options.token, absl::ascii_isgraph)) {
    throw Error(Reason::kBadRequest,
                "the token has a space, a line break or a character beyond ASCII");
  }
  const std::shared_ptr<grpc::ChannelCredentials> tls = TlsCredentials(options);
  for (const absl::string_view part : absl::StrSplit(addresses, ',')) {
    const std::string address(absl::StripAsciiWhitespace(part));
    if (address.find(':') == std::string::npos || address.starts_with("http://") ||
        address.starts_with("https://")) {
      throw Error(Reason::kBadRequest,
                  "the address is " + Quoted(address) + "; expected HOST:PORT or unix:PATH");
    }
    replicas_.push_back({address, NewChannel(address, tls), tls != nullptr, options.token});
  }
}

template <typename Ask>
void Replicas::AskUntilAnswered(Clock::time_point deadline, bool ask_all, const Ask& ask) const {
  for (int round = 1;; ++round) {
    bool answered = false;
    std::optional<Error> failure;
    for (const Replica& replica : replicas_) {
      const grpc::Status status = ask(replica);
      if (status.ok() && !ask_all) return;
      answered |= status.ok();
      if (status.ok()) continue;
      failure = ErrorFrom(status, replica);
      if (failure->code() != Code::kUnavailable) throw Error(*failure);
    }
    if (answered || !failure) return;
    const Clock::duration pause = Backoff(round);
    const bool hopeless = !wait_for_server_ && std::ranges::all_of(replicas_, &Replica::IsDown);
    if (hopeless || deadline - Clock::now() <= 2 * pause) throw Error(*failure);
    std::this_thread::sleep_for(pause);
  }
}

ServerInfo Replicas::Info(Clock::time_point deadline) const {
  v1::ServerInfo info;
  AskUntilAnswered(deadline, /*ask_all=*/false, [&](const Replica& replica) {
    return v1::Linalg::NewStub(replica.channel)
        ->GetServerInfo(ContextFor(replica, deadline).get(), {}, &info);
  });
  return wire::DecodeServerInfo(info);
}

std::vector<ResidentInfo> Replicas::List(Clock::time_point deadline) const {
  std::vector<ResidentInfo> tensors;
  AskUntilAnswered(deadline, /*ask_all=*/false, [&](const Replica& replica) {
    tensors.clear();
    const auto stub = v1::Linalg::NewStub(replica.channel);
    v1::ListTensorsRequest request;
    do {
      v1::ListTensorsResponse response;
      grpc::Status status =
          stub->ListTensors(ContextFor(replica, deadline).get(), request, &response);
      if (!status.ok()) return status;
      const ResidentPage page = wire::DecodeResidentPage(response);
      tensors.insert(tensors.end(), page.tensors.begin(), page.tensors.end());
      request.set_page_token(page.next_page_token);
    } while (!request.page_token().empty());
    return grpc::Status();
  });
  return tensors;
}

bool Replicas::IsServing(Clock::time_point deadline) const {
  // These have the wire form of the health messages, whose own classes would clash with those of an
  // application that links them too.
  using Service = google::protobuf::StringValue;
  using ServingStatus = google::protobuf::Int32Value;
  constexpr int kServing = 1;
  ServingStatus reply;
  AskUntilAnswered(deadline, /*ask_all=*/false, [&](const Replica& replica) {
    const auto context = ContextFor(replica, deadline);
    grpc::CompletionQueue queue;
    const auto call =
        grpc::TemplatedGenericStub<Service, ServingStatus>(replica.channel)
            .PrepareUnaryCall(context.get(), "/grpc.health.v1.Health/Check", {}, &queue);
    grpc::Status status;
    call->StartCall();
    call->Finish(&reply, &status, &status);
    AwaitShutdown(queue);
    return status;
  });
  return reply.value() == kServing;
}

bool Replicas::Delete(const std::string& id, Clock::time_point deadline) const {
  v1::DeleteTensorRequest request;
  request.set_id(id);
  bool deleted = false;
  AskUntilAnswered(deadline, /*ask_all=*/true, [&](const Replica& replica) {
    v1::DeleteTensorResponse response;
    const grpc::Status status =
        v1::Linalg::NewStub(replica.channel)
            ->DeleteTensor(ContextFor(replica, deadline).get(), request, &response);
    deleted |= status.ok();
    return status.error_code() == grpc::NOT_FOUND ? grpc::Status() : status;
  });
  return deleted;
}

}  // namespace linalgd::sdk
