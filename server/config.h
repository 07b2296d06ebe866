// The server's settings, from flags and LINALGD_* variables.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "server/engine/engine.h"

namespace linalgd {

struct HostPort {
  std::string host;  // An IPv6 address keeps its brackets.
  int port = 0;

  std::string ToString() const { return absl::StrCat(host, ":", port); }
};

struct UnixSocket {
  std::string path;
};

struct DeviceChoice {
  std::string kind = "auto";  // Or "cpu" or "ascend".
  std::vector<int> ids;       // None means all.
};

// Paths of PEM files. Empty means not given.
struct TlsFiles {
  std::string cert;
  std::string key;
  std::string client_ca;
};

struct Config {
  std::variant<HostPort, UnixSocket> listen = HostPort{"127.0.0.1", 50051};
  HostPort http_listen{"127.0.0.1", 9464};
  DeviceChoice device;
  Clock::duration device_timeout = std::chrono::seconds(60);
  bool self_test = false;
  int threads = 1;
  int64_t memory_bytes = 0;
  int64_t max_message_bytes = 16 << 20;
  int64_t max_open_streams = 1024;
  TlsFiles tls;
  std::string token_file;
  std::string preload;
  Clock::duration drain_timeout = std::chrono::seconds(30);
  Clock::duration stream_max_age = std::chrono::minutes(5);
  std::string log_level = "info";
  std::string log_format = "text";
  EngineOptions engine;

  // A stream stops reading while its unsent replies count for more than this.
  int64_t StreamUnreadBytes() const { return std::min<int64_t>(32 << 20, engine.queue_bytes / 4); }
  // What gRPC may hold of connections, and of requests that it is still receiving.
  int64_t TransportBytes() const {
    return std::max({memory_bytes / 8, 4 * max_message_bytes, int64_t{16} << 20});
  }
  // The most that the CPU keeps of freed buffers.
  int64_t SpareBytes() const { return std::min<int64_t>(64 << 20, memory_bytes / 16); }

  // As GetServerInfo reports them.
  std::map<std::string, int64_t> Limits() const;
};

// The settings, or the status to exit with once it has printed help, the version or an error.
std::variant<Config, int> ParseConfig(int argc, char** argv);

}  // namespace linalgd
