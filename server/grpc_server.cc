#include "server/grpc_server.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <climits>

#include "absl/synchronization/mutex.h"
#include "google/protobuf/message.h"
#include "grpc/support/log.h"
#include "grpcpp/resource_quota.h"
#include "server/health.h"
#include "server/log.h"
#include "server/raw_server.h"
#include "server/reflection.h"
#include "server/service.h"
#include "server/tls.h"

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

// gRPC would replace another server's socket file without a word.
bool IsServed(const UnixSocket& socket_file) {
  sockaddr_un address{.sun_family = AF_UNIX};
  socket_file.path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM, 0);
  const bool served = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return served;
}

bool IsLoopback(const std::string& host) {
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

class Listener final : public GrpcServer {
 public:
  Listener(Engine& engine, std::unique_ptr<Tokens> tokens, const Config& config)
      : engine_(engine), tokens_(std::move(tokens)), streams_(engine, config) {}

  absl::Status Listen(const Config& config) {
    const auto* socket_file = std::get_if<UnixSocket>(&config.listen);
    const auto* tcp = std::get_if<HostPort>(&config.listen);
    address_ = tcp != nullptr ? tcp->ToString() : "unix:" + socket_file->path;
    int port = 0;
    LINALGD_ASSIGN_OR_RETURN(const auto credentials, NewCredentials(config.tls));
    grpc::ServerBuilder builder;
    builder.AddListeningPort(address_, credentials, &port)
        .SetResourceQuota(grpc::ResourceQuota().Resize(config.TransportBytes()))
        .AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0)
        .SetMaxReceiveMessageSize(static_cast<int>(config.max_message_bytes))
        .AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMaxCallsPerConnection)
        .AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0)
        .AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, ConnectionAgeMs(config))
        .AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs)
        .AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1)
        .AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                            kMinPingIntervalMs);
    if (tcp != nullptr || !IsServed(*socket_file)) {
      server_.emplace(builder, std::clamp(config.threads / kThreadsPerPoller, 1, kMaxPollers),
                      RouterFor(AllRoutes(config)), [this] { engine_.RunBriefJobs(); });
    }
    if (!server_ || !server_->started()) {
      return Fail(Reason::kBadRequest, "cannot listen for gRPC on ", address_,
                  ": it is in use or is not an address of this machine; change --listen");
    }
    if (tcp != nullptr) address_ = HostPort{tcp->host, port}.ToString();
    if (tcp != nullptr && !IsLoopback(tcp->host) && config.token_file.empty() &&
        config.tls.client_ca.empty()) {
      Log(Level::kWarn, "anyone who can reach ", address_,
          " may run jobs and read or delete every resident tensor; set --token-file or "
          "--tls-client-ca",
          config.tls.cert.empty() ? ", and --tls-cert" : "");
    }
    ticker_.emplace(kTickPeriod, [this] {
      if (!engine_.healthy()) health_.StopServing();
    });
    return absl::OkStatus();
  }

  const std::string& address() const override { return address_; }
  int64_t open_streams() const override { return streams_.count(); }
  bool ready() const override { return health_.serving() && engine_.healthy(); }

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
  Routes AllRoutes(const Config& config) {
    Routes routes = LinalgRoutes(engine_, streams_, *tokens_, config);
    routes["/grpc.health.v1.Health/Check"] = std::bind_front(&Health::Check, &health_);
    routes["/grpc.health.v1.Health/Watch"] = std::bind_front(&Health::Watch, &health_);
    routes["/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"] =
        std::bind_front(Reflect, std::cref(*tokens_));
    return routes;
  }

  Engine& engine_;
  const std::unique_ptr<Tokens> tokens_;
  JobStreams streams_;
  Health health_;
  std::string address_;
  std::optional<RawServer> server_;
  std::optional<Ticker> ticker_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GrpcServer>> GrpcServer::Start(Engine& engine,
                                                              const Config& config) {
  SetUpLibraries();
  LINALGD_ASSIGN_OR_RETURN(std::unique_ptr<Tokens> tokens, Tokens::Open(config.token_file));
  auto listener = std::make_unique<Listener>(engine, std::move(tokens), config);
  LINALGD_RETURN_IF_ERROR(listener->Listen(config));
  return listener;
}

}  // namespace linalgd
