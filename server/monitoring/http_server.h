// Serves a few plain-text pages on threads of its own, from Start until it is destroyed.
//
// prometheus-cpp's Exposer is no substitute: it has no other routes, and its threads' stacks are
// too small for the thread-local storage that BLAS and vendor libraries bring.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>

#include "core/address.h"
#include "core/status.h"

namespace httplib {
class Server;
}

namespace linalgd {

struct Page {
  std::string text;
  bool ok = true;  // 200, or else 503.
};

class HttpServer {
 public:
  using Routes = std::map<std::string, std::function<Page()>>;

  // Fails, naming the address, if it cannot listen there.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(HostPort address, const Routes& routes);
  ~HttpServer();

  const HostPort& address() const { return address_; }

 private:
  HttpServer();

  std::unique_ptr<httplib::Server> server_;
  HostPort address_;
  std::jthread thread_;
};

}  // namespace linalgd
