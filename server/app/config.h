// The server's settings, from flags and LINALGD_* variables.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "core/address.h"
#include "server/api/options.h"
#include "server/engine/engine.h"
#include "server/rpc/tls.h"

namespace linalgd {

struct DeviceChoice {
  std::string kind = "auto";  // Or "cpu" or "ascend".
  std::vector<int> ids;       // None means all.
};

struct Config {
  Address listen = HostPort{"127.0.0.1", 50051};
  HostPort http_listen{"127.0.0.1", 9464};
  DeviceChoice device;
  Clock::duration device_timeout = std::chrono::seconds(60);
  std::string cpu_target = "auto";
  bool self_test = false;
  int threads = 1;
  int64_t memory_bytes = 0;
  int64_t max_message_bytes = 16 << 20;
  int64_t max_open_streams = 1024;
  int64_t max_connections = 1024;
  TlsFiles tls;
  std::string token_file;
  std::string preload;
  bool preload_watch = false;
  Clock::duration drain_timeout = std::chrono::seconds(30);
  Clock::duration stream_max_age = std::chrono::minutes(5);
  Clock::duration slow_job = std::chrono::seconds(1);
  std::string log_level = "info";
  std::string log_format = "text";
  EngineOptions engine;

  // What gRPC may hold of connections, and of requests that it is still receiving.
  int64_t TransportBytes() const {
    return std::max({memory_bytes / 8, 4 * max_message_bytes, int64_t{16} << 20});
  }
  // The most that the CPU keeps of freed buffers.
  int64_t SpareBytes() const { return std::min<int64_t>(64 << 20, memory_bytes / 16); }

  // The most that the allocator keeps of freed memory.
  int64_t FreeHeapBytes() const { return std::min<int64_t>(64 << 20, memory_bytes / 32); }
  // What BLAS and connections may take beyond the budget.
  int64_t AllowanceBytes() const;

  ApiOptions Api() const;
};

// The settings, or the status to exit with once it has printed help, the version or an error.
std::variant<Config, int> ParseConfig(int argc, char** argv);

}  // namespace linalgd
