#include "server/engine/schedule/history.h"

#include <algorithm>
#include <map>

namespace linalgd {
namespace {

constexpr std::chrono::milliseconds kShortestRemembered{1};
constexpr size_t kMaxStretches = 2048;
constexpr size_t kMaxOccupants = 3;

}  // namespace

History::Stretch History::StretchOf(const Pass& pass, Clock::time_point end) {
  const Task& first = *pass.tasks.front();
  return {{first.id, first.tenant().name, first.op_label}, pass.lane().for_cpu, pass.since, end};
}

void History::Add(const Pass& pass, Clock::time_point end) {
  if (end - pass.since < kShortestRemembered) return;
  if (stretches_.size() == kMaxStretches) stretches_.pop_front();
  stretches_.push_back(StretchOf(pass, end));
}

std::vector<Occupant> History::Longest(const Task& waiter, bool on_cpu, Clock::time_point from,
                                       Clock::time_point to,
                                       std::span<const Pass* const> running) const {
  const std::string& own = waiter.pass != nullptr ? waiter.pass->tasks.front()->id : waiter.id;
  std::map<std::string, Occupant> by_job;
  const auto count = [&](const Stretch& stretch) {
    const Clock::duration overlap = std::min(stretch.end, to) - std::max(stretch.start, from);
    if (stretch.on_cpu == on_cpu && overlap >= kShortestRemembered && stretch.who.job_id != own)
      by_job.try_emplace(stretch.who.job_id, stretch.who).first->second.time += overlap;
  };
  std::ranges::for_each(stretches_, count);
  for (const Pass* pass : running) count(StretchOf(*pass, to));

  std::vector<Occupant> longest;
  longest.reserve(by_job.size());
  for (const auto& [id, occupant] : by_job) longest.push_back(occupant);
  std::ranges::sort(longest, std::greater(), &Occupant::time);
  longest.resize(std::min(longest.size(), kMaxOccupants));
  return longest;
}

}  // namespace linalgd
