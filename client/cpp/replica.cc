#include "client/cpp/replica.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "client/cpp/proxy.h"
#include "core/small_file.h"
#include "grpcpp/client_context.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "proto/codec.h"

namespace linalgd::sdk {
namespace {

constexpr std::chrono::milliseconds kRenewalPeriod{1000};

std::string ReadPem(const char* name, const std::string& path) {
  if (path.empty()) return "";
  const absl::StatusOr<std::string> text = ReadSmallFile(path);
  ThrowIfFailed(InContext(text.status(), name));
  if (!absl::StrContains(*text, "-----BEGIN ")) {
    throw Error(Reason::kBadRequest, absl::StrCat(name, ": ", path, " is not in PEM format"));
  }
  return *text;
}

bool UsesTls(const ClientOptions& options) { return !options.ca.empty() || !options.cert.empty(); }

std::shared_ptr<grpc::ChannelCredentials> CredentialsFor(const ClientOptions& options) {
  if (options.cert.empty() != options.key.empty()) {
    throw Error(Reason::kBadRequest, "a client certificate needs both cert and key");
  }
  if (!UsesTls(options)) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials(
      {ReadPem("ca", options.ca), ReadPem("key", options.key), ReadPem("cert", options.cert)});
}

// gRPC says little more than that a connection was closed.
std::string LikelyTlsFault(const std::string& failure, bool uses_tls) {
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

}  // namespace

Replica::Replica(std::string address, const ClientOptions& options)
    : address_(std::move(address)), options_(options), proxy_(ProxyFor(address_)) {
  if (address_.find(':') == std::string::npos || address_.starts_with("http://") ||
      address_.starts_with("https://")) {
    throw Error(Reason::kBadRequest,
                "the address is " + Quoted(address_) + "; expected HOST:PORT or unix:PATH");
  }
  channel_ = NewChannel();
}

std::shared_ptr<grpc::Channel> Replica::NewChannel() const {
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
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 1000);
  if (IsLocal(address_)) arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return grpc::CreateCustomChannel(address_, CredentialsFor(options_), arguments);
}

std::shared_ptr<grpc::Channel> Replica::Channel() {
  const bool down = IsDown();
  const bool connected = IsConnected();
  const bool stale = down || (late && connected);
  const std::lock_guard lock(mutex_);
  if (connected) previous_.reset();
  // The name may fail to resolve while the old connection is still good.
  if (down && previous_ != nullptr) {
    renewed_ = Clock::now();
    return channel_ = std::move(previous_);
  }
  if (!stale || Clock::now() - renewed_ < kRenewalPeriod) return channel_;
  renewed_ = Clock::now();
  try {
    std::shared_ptr<grpc::Channel> old = std::exchange(channel_, NewChannel());
    if (connected) previous_ = std::move(old);
  } catch (const Error&) {
    return channel_;  // A TLS file is being replaced, so the old ones serve until the next time.
  }
  return channel_;
}

void Replica::Authorize(grpc::ClientContext& context) const {
  if (!options_.token.empty()) context.AddMetadata("authorization", "Bearer " + options_.token);
}

bool Replica::IsDown() const {
  const std::lock_guard lock(mutex_);
  return channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_TRANSIENT_FAILURE;
}

bool Replica::IsConnected() const {
  const std::lock_guard lock(mutex_);
  return channel_->GetState(/*try_to_connect=*/false) == GRPC_CHANNEL_READY;
}

Error Replica::ErrorFrom(const grpc::Status& status) const {
  Error error =
      wire::DecodeStatus({status.error_code(), status.error_message(), status.error_details()});
  if (error.reason != Reason::kUnreachable) return error;
  const std::string tls_fault = LikelyTlsFault(error.message, UsesTls(options_));
  if (!proxy_.empty()) error.cause = Cause::kProxy;
  if (!tls_fault.empty()) error.cause = Cause::kTls;
  error.message = absl::StrCat("no server answers at ", address_, proxy_.empty() ? "" : " through ",
                               proxy_, " (", error.message, ")", tls_fault);
  return error;
}

}  // namespace linalgd::sdk
