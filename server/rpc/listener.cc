#include "server/rpc/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstring>
#include <system_error>

#include "core/job.h"
#include "server/monitoring/log.h"

namespace linalgd {
namespace {

// As gRPC sets it when keepalive is on: data that goes unacknowledged this long ends a connection.
constexpr int kUnacknowledgedMs = 20'000;
// While the process or the system has no room for a connection, it waits in the backlog.
constexpr std::chrono::milliseconds kShortagePause{20};
constexpr std::chrono::seconds kWarningPeriod{10};

// The reserve also stays below 1024, past which the HTTP library cannot serve a socket.
int64_t ReservedDescriptors(int64_t limit) { return std::min<int64_t>(256, limit / 4); }

std::string ErrorText(int error) { return std::generic_category().message(error); }

// A listening socket, or minus the error's number.
int Listen(const sockaddr* address, socklen_t size) {
  const int listening = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (listening < 0) return -errno;
  // Connections inherit these. Those that do not apply to the family are refused, harmlessly.
  const auto set = [&](int level, int option, int value) {
    setsockopt(listening, level, option, &value, sizeof(value));
  };
  set(SOL_SOCKET, SO_REUSEADDR, 1);
  set(IPPROTO_IPV6, IPV6_V6ONLY, 0);
  set(IPPROTO_TCP, TCP_NODELAY, 1);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, kUnacknowledgedMs);
  if (bind(listening, address, size) == 0 && listen(listening, INT_MAX) == 0) return listening;
  const int error = errno;
  close(listening);
  return -error;
}

// IPv4 and IPv6 addresses have it in the same place.
in_port_t& PortOf(void* address) { return static_cast<sockaddr_in*>(address)->sin_port; }

// Errors of accept that say that the listening socket itself is of no more use.
bool IsFatal(int error) { return error == EBADF || error == EINVAL || error == ENOTSOCK; }

}  // namespace

int64_t ConnectionsWithin(int64_t descriptor_limit) {
  return descriptor_limit - ReservedDescriptors(descriptor_limit);
}

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(const Address& address) {
  std::unique_ptr<Listener> self(new Listener);
  const absl::Status status = std::visit([&](const auto& to) { return self->BindTo(to); }, address);
  if (status.ok()) return self;
  return InContext(status, "cannot listen for gRPC on " + self->address_);
}

// As in gRPC, either family's wildcard means both, and a name means each of its addresses that
// this machine has.
absl::Status Listener::BindTo(const HostPort& address) {
  address_ = address.ToString();
  const std::string host = address.BareHost();
  const bool wildcard = host.empty() || host == "0.0.0.0" || host == "::";
  std::vector<std::string> names = {host};
  if (wildcard) names = {"::", "0.0.0.0"};
  auto port = static_cast<in_port_t>(address.port);
  int error = EADDRNOTAVAIL;
  for (size_t i = 0; i < names.size() && sockets_.empty(); ++i) {
    const addrinfo hints{.ai_socktype = SOCK_STREAM};
    addrinfo* first = nullptr;
    if (const int failure = getaddrinfo(names[i].c_str(), "0", &hints, &first); failure != 0)
      return Fail(Reason::kBadRequest, gai_strerror(failure));
    const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
    for (addrinfo* next = first; next != nullptr; next = next->ai_next) {
      PortOf(next->ai_addr) = htons(port);
      const int listening = Listen(next->ai_addr, next->ai_addrlen);
      if (listening < 0) {
        error = -listening;
        // Another server has the port, unless the name merely repeats an address.
        if (error == EADDRINUSE && sockets_.empty()) break;
        continue;
      }
      sockets_.push_back(listening);
      getsockname(listening, next->ai_addr, &next->ai_addrlen);
      port = ntohs(PortOf(next->ai_addr));
    }
    if (error == EADDRINUSE) break;
  }
  if (sockets_.empty()) return Fail(Reason::kBadRequest, ErrorText(error));
  address_ = HostPort{host.empty() ? "0.0.0.0" : address.host, port}.ToString();
  return absl::OkStatus();
}

absl::Status Listener::BindTo(const UnixSocket& address) {
  address_ = "unix:" + address.path;
  sockaddr_un name{.sun_family = AF_UNIX};
  if (address.path.empty() || address.path.size() >= sizeof(name.sun_path))
    return Fail(Reason::kBadRequest, "the path must have 1 to ", sizeof(name.sun_path) - 1,
                " bytes");
  address.path.copy(name.sun_path, sizeof(name.sun_path));
  const auto* generic = reinterpret_cast<const sockaddr*>(&name);

  // A socket file at which nobody answers is left from a server that was killed.
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  const bool refused = connect(probe, generic, sizeof(name)) != 0 && errno == ECONNREFUSED;
  close(probe);
  struct stat file{};
  if (refused && stat(name.sun_path, &file) == 0 && S_ISSOCK(file.st_mode)) unlink(name.sun_path);

  const int listening = Listen(generic, sizeof(name));
  if (listening < 0) return Fail(Reason::kBadRequest, ErrorText(-listening));
  sockets_.push_back(listening);
  socket_file_ = address.path;
  return absl::OkStatus();
}

Listener::~Listener() {
  stopping_ = true;
  for (const int listening : sockets_) shutdown(listening, SHUT_RDWR);  // It wakes the thread.
  if (thread_.joinable()) thread_.join();
  for (const int listening : sockets_) close(listening);
  if (!socket_file_.empty()) unlink(socket_file_.c_str());
}

void Listener::Start(int64_t max_connections, Accept accept) {
  thread_ = std::jthread(&Listener::Run, this, max_connections, std::move(accept));
}

void Listener::Run(int64_t max_connections, const Accept& accept) {
  pthread_setname_np(pthread_self(), "listener");
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const int64_t reserve = ReservedDescriptors(static_cast<int64_t>(limit.rlim_cur));
  Clock::time_point next_warning;
  const auto warn = [&](const auto&... text) {
    if (Clock::now() < next_warning) return;
    next_warning = Clock::now() + kWarningPeriod;
    Log(Level::kWarn, text...);
  };

  std::vector<pollfd> watched;
  watched.reserve(sockets_.size());
  for (const int listening : sockets_) watched.push_back({.fd = listening, .events = POLLIN});
  for (;;) {
    poll(watched.data(), watched.size(), -1);
    for (const pollfd& ready : watched) {
      if (stopping_) return;
      if (ready.revents == 0) continue;
      const int accepted = accept4(ready.fd, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
      const int error = errno;
      if (accepted < 0 && (IsFatal(error) || (ready.revents & POLLHUP) != 0)) {
        if (!stopping_) Log(Level::kError, "the gRPC listener has died: ", ErrorText(error));
        alive_ = false;
        return;
      }
      if (accepted < 0) {
        if (error == EAGAIN || error == ECONNABORTED) continue;
        warn("cannot accept connections for now: ", ErrorText(error));
        std::this_thread::sleep_for(kShortagePause);
        continue;
      }
      // The system gives the lowest free descriptor, so its number counts the connections.
      const int connection = fcntl(accepted, F_DUPFD_CLOEXEC, static_cast<int>(reserve));
      close(accepted);
      if (connection >= 0 && connection < reserve + max_connections) {
        accept(ready.fd, connection);
        continue;
      }
      if (connection >= 0) close(connection);
      warn("closing new connections, since ", max_connections,
           " are open; raise the hard limit on open files or --memory-bytes for more");
    }
  }
}

}  // namespace linalgd
