#include "server/app/grpc_server.h"

#include <algorithm>
#include <climits>

#include "absl/synchronization/mutex.h"
#include "google/protobuf/message.h"
#include "grpc/support/log.h"
#include "grpcpp/resource_quota.h"
#include "server/api/service.h"
#include "server/monitoring/log.h"
#include "server/rpc/health.h"
#include "server/rpc/listener.h"
#include "server/rpc/parsing.h"
#include "server/rpc/raw_server.h"
#include "server/rpc/reflection.h"
#include "server/rpc/tls.h"

namespace linalgd {
namespace {

constexpr int kMinPingIntervalMs = 10'000;
constexpr int kKeepaliveMs = 60'000;  // Finds vanished clients, whose streams would linger.
// gRPC counts little of a call against its quota.
constexpr int kMaxCallsPerConnection = 1024;
constexpr std::chrono::milliseconds kTickPeriod{250};
// A poller can feed about this many cores with jobs of middling size.
constexpr int kThreadsPerPoller = 2;
constexpr int kMaxPollers = 16;

void SetUpLibraries() {
  // Debian builds Abseil with deadlock detection on, which slows every lock inside gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#ifdef LINALGD_LIBRARIES_HAVE_LOG_HOOKS
  gpr_set_log_function(
      [](gpr_log_func_args* event) { Log(Level::kWarn, "gRPC: ", event->message); });
  // Protobuf would log every request that has bad UTF-8, and the client hears of that anyway.
  google::protobuf::SetLogHandler(nullptr);
#endif
}

// A client reads DNS again, and so finds new replicas, only when a connection is retired. The calls
// on it carry on to their end.
int ConnectionAgeMs(const Config& config) {
  return static_cast<int>(
      std::clamp<int64_t>(config.stream_max_age / std::chrono::milliseconds(1), 1000, INT_MAX));
}

bool IsLoopback(const std::string& host) {
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

class LinalgServer final : public GrpcServer {
 public:
  LinalgServer(Engine& engine, std::unique_ptr<Tokens> tokens, const Config& config)
      : engine_(engine),
        tokens_(std::move(tokens)),
        options_(config.Api()),
        streams_(engine, options_) {}

  absl::Status Listen(const Config& config) {
    LINALGD_ASSIGN_OR_RETURN(const auto credentials, NewCredentials(config.tls));
    absl::StatusOr<std::unique_ptr<Listener>> bound = Listener::Bind(config.listen);
    if (!bound.ok())
      return Fail(Reason::kBadRequest, bound.status().message(), "; change --listen");
    listener_ = *std::move(bound);

    grpc::ServerBuilder builder;
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD, credentials);
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(config.TransportBytes()))
        .AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0)
        .SetMaxReceiveMessageSize(static_cast<int>(config.max_message_bytes))
        .AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection)
        .AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, ConnectionAgeMs(config))
        .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs)
        .AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1)
        .AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                            kMinPingIntervalMs);
    server_.emplace(builder, std::clamp(config.threads / kThreadsPerPoller, 1, kMaxPollers),
                    RouterFor(AllRoutes()));
    if (!server_->started()) return Fail(Reason::kInternal, "gRPC refused to start");
    listener_->Start(config.max_connections, [this](int listening, int connection) {
      grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters accepted;
      accepted.listener_fd = listening;  // Newer releases of gRPC refuse a connection without it.
      accepted.fd = connection;
      acceptor_->HandleNewConnection(&accepted);
    });

    const auto* tcp = std::get_if<HostPort>(&config.listen);
    if (tcp != nullptr && !IsLoopback(tcp->host) && config.token_file.empty() &&
        config.tls.client_ca.empty()) {
      Log(Level::kWarn, "anyone who can reach ", address(),
          " may run jobs and read or delete every resident tensor; set --token-file or "
          "--tls-client-ca",
          config.tls.cert.empty() ? ", and --tls-cert" : "");
    }
    timer_.emplace(kTickPeriod, [this] {
      if (!ready()) health_.StopServing();
    });
    return absl::OkStatus();
  }

  const std::string& address() const override { return listener_->address(); }
  int64_t open_streams() const override { return streams_.count(); }
  bool listening() const override { return listener_->alive(); }
  bool ready() const override { return health_.serving() && listening() && engine_.healthy(); }

  bool Drain(Clock::time_point deadline) override {
    health_.StopServing();
    streams_.Drain();
    engine_.StopAdmitting();
    // A reply's bytes stay reserved until it has been sent.
    const auto drained = [this] {
      return engine_.stats().queue_bytes == 0 && streams_.count() == 0;
    };
    while (!drained() && Clock::now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return drained();
  }

 private:
  Routes AllRoutes() {
    Routes routes = LinalgRoutes(engine_, streams_, *tokens_, options_);
    routes["/grpc.health.v1.Health/Check"] = std::bind_front(&Health::Check, &health_);
    routes["/grpc.health.v1.Health/Watch"] = std::bind_front(&Health::Watch, &health_);
    for (auto& [method, reflect] : ReflectionRoutes(LinalgServiceName())) {
      routes[method] = [this, reflect = std::move(reflect)](Call& call) {
        const absl::Status admission = tokens_->RightsOf(call.context()).use;
        return admission.ok() ? reflect(call) : Refuse(call, ToGrpcStatus(admission));
      };
    }
    return routes;
  }

  Engine& engine_;
  const std::unique_ptr<Tokens> tokens_;
  const ApiOptions options_;
  JobStreams streams_;
  Health health_{LinalgServiceName()};
  std::optional<RawServer> server_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<Listener> listener_;  // It stops before the server does.
  std::optional<PeriodicTask> timer_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Engine& engine,
                                                              const Config& config) {
  SetUpLibraries();
  LINALGD_ASSIGN_OR_RETURN(std::unique_ptr<Tokens> tokens, Tokens::Open(config.token_file, engine));
  auto server = std::make_unique<LinalgServer>(engine, std::move(tokens), config);
  LINALGD_RETURN_IF_ERROR(server->Listen(config));
  return server;
}

}  // namespace linalgd
