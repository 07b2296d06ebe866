#include "kernels/cpu/runtime/executor.h"

#include <algorithm>

#include "kernels/cpu/runtime/targets.h"

namespace linalgd::cpu {
namespace {

int64_t RangeSize(int64_t bytes) {
  return std::max<int64_t>(1, kTaskBytes / std::max<int64_t>(bytes, 1));
}

}  // namespace

bool LaunchState::IsWanted(const LaunchItem& item) const {
  if (item.cancel_token == nullptr) return true;
  if (item.cancel_token->cancelled()) return false;
  const Clock::time_point end = std::max(timeouts_from, item.cancel_token->deadline);
  return end == Clock::time_point::max() || Clock::now() < end;
}

void LaunchState::GiveWay() {
  if (turn == nullptr || std::this_thread::get_id() != owner || !turn->MustPause()) return;
  pool.Vacate(paused, [this] { paused_time += turn->Pause(); });
}

bool Executor::ShouldStop() const {
  state_.GiveWay();
  const auto wanted = [this](const LaunchItem* item) { return state_.IsWanted(*item); };
  if (items_.empty() || std::ranges::any_of(items_, wanted)) return false;
  state_.stopped = true;
  return true;
}

void Executor::ParallelFor(int64_t count, absl::FunctionRef<void(int64_t)> task) const {
  if (count == 1) return task(0);
  state_.pool.ParallelFor(count, state_.paused, [&](int64_t i) {
    if (ShouldStop()) return;
    UseTarget(state_.target);
    task(i);
  });
}

void Executor::ForEachRange(int64_t total, int64_t bytes,
                            absl::FunctionRef<void(int64_t, int64_t)> task) const {
  const int64_t size = RangeSize(bytes);
  ParallelFor(DivideUp(total, size),
              [&](int64_t i) { task(i * size, std::min(size, total - i * size)); });
}

absl::Status Executor::CheckEachRange(
    int64_t total, int64_t bytes, absl::FunctionRef<absl::Status(int64_t, int64_t)> task) const {
  const int64_t size = RangeSize(bytes);
  for (int64_t first = 0; first < total; first += size) {
    // What was left unchecked must not be used.
    if (ShouldStop()) return absl::CancelledError();
    LINALGD_RETURN_IF_ERROR(task(first, std::min(size, total - first)));
  }
  return absl::OkStatus();
}

}  // namespace linalgd::cpu
