// Writes a job's chunks straight into the memory that its kernels will read. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string_view>

#include "core/byte_cursor.h"
#include "server/engine/plan/plan.h"

namespace linalgd {

class Upload {
 public:
  // Allocates the plan's awaited inputs. Pages are touched only as chunks arrive.
  static absl::StatusOr<std::unique_ptr<Upload>> Begin(Plan& plan);

  // BAD_REQUEST if the bytes overrun the inputs, or if they are the last and fall short.
  absl::Status Append(std::span<const std::string_view> pieces, bool last);
  // Lets go of the memory. Later chunks are dropped.
  void Close();

  Clock::time_point last_progress() const { return last_progress_; }

 private:
  std::mutex mutex_;
  ByteCursor unfilled_;
  int64_t received_ = 0;
  int64_t expected_ = 0;
  std::atomic<Clock::time_point> last_progress_{Clock::now()};
};

}  // namespace linalgd
