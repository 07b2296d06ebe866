// Writes a job's chunks straight into the memory that its kernels will read. Thread-safe.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <span>
#include <string_view>

#include "core/byte_cursor.h"
#include "core/job.h"
#include "core/status.h"

namespace linalgd {

class Upload {
 public:
  // Allocates the next input that the chunks fill, before any arrives. Its pages are touched only
  // as they do.
  absl::StatusOr<Tensor> Expect(const TensorSpec& spec);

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
