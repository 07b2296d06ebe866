// The settings of the Linalg service. Plain values.
#pragma once

#include <map>
#include <string>

#include "core/job.h"

namespace linalgd {

struct ApiOptions {
  int64_t max_message_bytes = 16 << 20;
  int64_t max_open_streams = 1024;
  int64_t max_unary_reads = 64;  // Unary calls that receive their requests at once.
  // A stream stops reading while its unsent replies count for more than this.
  int64_t stream_unread_bytes = 32 << 20;
  Clock::duration stream_max_age = std::chrono::minutes(5);
  Clock::duration stall_timeout = std::chrono::seconds(30);
  // For GetServerInfo.
  std::string version;
  std::map<std::string, int64_t> limits;
};

}  // namespace linalgd
