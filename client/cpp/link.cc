#include "client/cpp/link.h"

#include <algorithm>

#include "client/cpp/proxy.h"

namespace linalgd::sdk {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

constexpr milliseconds kRetryGap{50};
constexpr milliseconds kOpeningPatience{500};
constexpr Clock::duration kLeastRoundGap = milliseconds(50);
constexpr Clock::duration kMostRoundGap = seconds(5);
constexpr milliseconds kSettlingTime{150};
constexpr seconds kRouteIdleTime{10};
constexpr size_t kMaxStreams =
    90;  // HAProxy allows 100 on a connection. Further routes share the plain ones.

bool IsPlain(const std::unique_ptr<WireStream>& stream) {
  return stream->route().empty() && !stream->leaving();
}

}  // namespace

Link::Link(Replica& replica, Opener open)
    : replica_(&replica), open_(std::move(open)), is_name_(IsDnsName(replica.address())) {}

void Link::Tend(Clock::time_point now, std::vector<WireStream*>& ready) {
  if (std::ranges::none_of(streams_, IsPlain) && now >= next_try_) {
    next_try_ = now + kRetryGap;
    streams_.push_back(open_(*replica_, ""));
  }
  if (is_name_) Discover(now);
  for (const auto& stream : streams_) {
    if (!IsPlain(stream) || !stream->ready()) continue;
    refusal_.reset();
    ready.push_back(stream.get());
  }
}

void Link::Discover(Clock::time_point now) {
  const auto serves = [&](const std::unique_ptr<WireStream>& stream) {
    return stream.get() != probe_ && IsPlain(stream) && stream->ready();
  };
  if (probe_ != nullptr) {
    if (!probe_->ready() && !probe_->leaving() && now - probe_->opened() < 2 * kOpeningPatience)
      return;
    const std::string& peer = probe_->peer();
    const bool again = !probe_->ready() || !round_.insert(peer).second;
    const bool known = std::ranges::any_of(
        streams_, [&](const auto& stream) { return serves(stream) && stream->peer() == peer; });
    if (known || !probe_->ready()) probe_->Retire();
    probe_ = nullptr;
    if (again) {
      round_.clear();
      round_gap_ = std::clamp(2 * round_gap_, kLeastRoundGap, kMostRoundGap);
      next_round_ = now + round_gap_;
    }
  }
  // At first, and when a replica's stream has left, which it does every few minutes, look at once.
  const int64_t serving = std::ranges::count_if(streams_, serves);
  if (serving < serving_ || (serving > 0 && expected_ == 0)) {
    expected_ = serving < serving_ ? serving_ : INT64_MAX;
    settled_at_ = now + kSettlingTime;
    next_round_ = {};
    round_gap_ = {};
  }
  if (serving >= expected_) settled_at_ = {};
  serving_ = serving;
  if (now >= next_round_ && serving > 0) probe_ = streams_.emplace_back(open_(*replica_, "")).get();
}

bool Link::IsConnecting(Clock::time_point now) const {
  return !refusal_ && !replica_->late && std::ranges::any_of(streams_, [&](const auto& stream) {
    return IsPlain(stream) && !stream->ready() && now - stream->opened() < kOpeningPatience;
  });
}

WireStream* Link::RoutedStream(const std::string& route, Clock::time_point now) {
  for (const auto& stream : streams_) {
    if (stream->route() != route || stream->leaving()) continue;
    return stream->ready() || now - stream->opened() < kOpeningPatience ? stream.get() : nullptr;
  }
  if (streams_.size() >= kMaxStreams || now < next_routed_try_) return nullptr;
  return streams_.emplace_back(open_(*replica_, route)).get();
}

bool Link::Reap() {
  bool refused = false;
  std::erase_if(streams_, [&](const std::unique_ptr<WireStream>& stream) {
    if (!stream->end()) return false;
    const bool turned_away = !stream->was_accepted() && !stream->abandoned();
    if (stream.get() == probe_) {
      probe_ = nullptr;
      next_round_ = Clock::now() + kOpeningPatience;
    } else if (!stream->route().empty()) {
      if (turned_away) next_routed_try_ = Clock::now() + kOpeningPatience;
    } else if (turned_away) {
      refusal_ = stream->end();
      refused = true;
    }
    return true;
  });
  return refused;
}

void Link::RetireIdle(Clock::time_point now) {
  for (const auto& stream : streams_) {
    if (!stream->route().empty() && stream->load() == 0 &&
        now - stream->last_used() > kRouteIdleTime)
      stream->Retire();
  }
}

void Link::AbandonIfIgnored(Clock::time_point now) {
  for (const auto& stream : streams_) {
    if (stream.get() != probe_ && IsPlain(stream)) stream->AbandonIfIgnored(now);
  }
}

}  // namespace linalgd::sdk
