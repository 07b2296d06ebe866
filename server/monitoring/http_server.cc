#include "server/monitoring/http_server.h"

#include "httplib.h"

namespace linalgd {
namespace {

// Probes and scrapes are few, but one slow reader must not hold up the others.
constexpr size_t kThreads = 8;
constexpr time_t kTimeoutSeconds = 2;
constexpr size_t kMaxBodyBytes = 4096;

}  // namespace

HttpServer::HttpServer() : server_(std::make_unique<httplib::Server>()) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
  // The library's default is SO_REUSEPORT, under which a second server would share the port.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
    const int off = 0;
    setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off));
  });
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(kTimeoutSeconds);
  server_->set_read_timeout(kTimeoutSeconds);
  server_->set_payload_max_length(kMaxBodyBytes);
}

HttpServer::~HttpServer() { server_->stop(); }

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(HostPort address,
                                                              const Routes& routes) {
  std::unique_ptr<HttpServer> self(new HttpServer);
  httplib::Server& server = *self->server_;
  for (const auto& [path, render] : routes) {
    server.Get(path, [render = render](const httplib::Request&, httplib::Response& response) {
      const Page page = render();
      response.status = page.ok ? 200 : 503;
      response.set_content(page.text, "text/plain; version=0.0.4; charset=utf-8");
    });
  }

  const auto bind_to = [&](const std::string& host) {
    if (address.port == 0) return server.bind_to_any_port(host);
    return server.bind_to_port(host, address.port) ? address.port : -1;
  };
  // With no host: every address of both families, or of IPv4 where there is no IPv6.
  int port = address.host.empty() ? bind_to("::") : -1;
  if (address.host.empty()) address.host = "0.0.0.0";
  if (port < 0) port = bind_to(address.BareHost());
  if (port < 0) {
    return Fail(Reason::kBadRequest, "cannot listen for HTTP on ", address.ToString(),
                ": the port is in use or the address is not this machine's; change --http-listen");
  }
  self->address_ = {address.host, port};
  self->thread_ = std::jthread([&server] { server.listen_after_bind(); });
  // Until then stop() would do nothing.
  while (!server.is_running()) std::this_thread::yield();
  return self;
}

}  // namespace linalgd
