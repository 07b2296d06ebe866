#include "client/cpp/transport.h"

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <random>
#include <thread>

#include "client/cpp/link.h"
#include "core/duration.h"
#include "grpcpp/alarm.h"

namespace linalgd::sdk {
namespace {

using std::chrono::milliseconds;

constexpr int kMaxJobsInFlight = 1024;
constexpr int64_t kMaxBytesInFlight = int64_t{256} << 20;
constexpr int kMaxDevicesLost = 2;  // The job itself may be the cause.
// How late a deadline may be noticed.
constexpr milliseconds kTick{50};

int64_t InlineBytes(const Job& job) {
  int64_t bytes = 0;
  for (const Input& input : job.inputs) {
    if (const auto* tensor = std::get_if<Tensor>(&input.source)) bytes += tensor->bytes.size();
  }
  return bytes;
}

// One job counts for half at most, so that others flow beside a huge one.
int64_t Charge(int64_t bytes) { return std::min(bytes, kMaxBytesInFlight / 2); }

Error Closed() { return {Reason::kCancelled, "the client was closed"}; }

}  // namespace

Clock::duration Backoff(int attempt) {
  thread_local std::minstd_rand random{std::random_device{}()};
  const Clock::duration most = milliseconds(2 << std::min(attempt, 7));
  return Clock::duration(std::uniform_int_distribution(most.count() / 2, most.count())(random));
}

class Transport::Impl {
 public:
  Impl(Replicas& replicas, const ClientOptions& options) : options_(options) {
    const auto open = [this](Replica& replica, const std::string& route) {
      return std::make_unique<WireStream>(replica, queue_, options_,
                                          std::bind_front(&Impl::Answered, this), route);
    };
    for (Replica& replica : replicas.all()) links_.emplace_back(replica, open);
    thread_ = std::thread([this] { Loop(); });
  }

  void Send(Job job, Clock::duration delay, std::shared_ptr<Affinity> affinity, Done done) {
    const int64_t bytes = InlineBytes(job);
    const int64_t charge = Charge(bytes);
    std::unique_lock lock(mutex_);
    if (std::this_thread::get_id() != loop_id_) {
      // First come, first served, or small jobs would keep a large one waiting for ever.
      const auto place = line_.insert(line_.end(), charge);
      room_.wait_until(lock, Waitable(job.deadline), [&] {
        const bool fits = jobs_ < kMaxJobsInFlight && bytes_ + charge <= kMaxBytesInFlight;
        return closed_ || (place == line_.begin() && fits);
      });
      line_.erase(place);
      if (!line_.empty()) room_.notify_all();
    }
    if (closed_) {
      lock.unlock();
      return done(Closed());
    }
    ++jobs_;
    bytes_ += charge;
    const Clock::time_point now = Clock::now();
    Wait(std::make_unique<PendingJob>(PendingJob{.job = std::move(job),
                                                 .done = std::move(done),
                                                 .bytes = bytes,
                                                 .not_before = now + delay,
                                                 .affinity = std::move(affinity)}));
    Dispatch(now);
  }

  void Close() {
    std::unique_lock lock(mutex_);
    if (std::exchange(closed_, true)) return;
    room_.notify_all();
    for (const Link& link : links_) {
      for (const auto& stream : link.streams()) stream->Cancel();
    }
    wake_.Set(&queue_, std::chrono::system_clock::now(), &woken_);
    lock.unlock();
    thread_.join();
  }

 private:
  // A replica that a job with affinity could go to.
  struct Candidate {
    std::string preference;
    std::string name;
    Link* link;
    WireStream* plain;  // Null while it connects.
    bool direct;        // It is one of a name's replicas, so no proxy needs to see a route.
  };

  void Loop() {
    std::unique_lock lock(mutex_);
    loop_id_ = std::this_thread::get_id();
    Clock::time_point next_sweep;
    bool corked = false;
    while (!closed_ || jobs_ > 0 || HasStreams()) {
      const Clock::time_point now = Clock::now();
      Clock::time_point wake = next_sweep;
      if (!waiting_.empty() && waiting_.begin()->first > now)
        wake = std::min(wake, waiting_.begin()->first);
      if (!answered_.empty() || corked) wake = now;
      lock.unlock();
      void* tag = nullptr;
      bool ok = false;
      const auto got = queue_.AsyncNext(
          &tag, &ok, std::chrono::system_clock::now() + (std::max(wake, now) - now));
      lock.lock();
      if (got == grpc::CompletionQueue::GOT_EVENT) (*static_cast<Event*>(tag))(ok);
      Reap();
      if (closed_ || Clock::now() >= next_sweep) {
        Sweep();
        next_sweep = Clock::now() + kTick;
      }
      Dispatch(Clock::now());
      Deliver(lock);
      corked = false;
      for (const Link& link : links_) {
        for (const auto& stream : link.streams()) {
          stream->ReadOn();
          if (got != grpc::CompletionQueue::GOT_EVENT) stream->Uncork();
          corked |= stream->corked();
        }
      }
    }
    lock.unlock();
    AwaitShutdown(queue_);
  }

  bool HasStreams() const {
    return std::ranges::any_of(links_, [](const Link& link) { return !link.streams().empty(); });
  }

  void Wait(std::unique_ptr<PendingJob> job) {
    const Clock::time_point due = job->not_before;
    waiting_.emplace(due, std::move(job));
  }

  void Dispatch(Clock::time_point now) {
    if (closed_ || waiting_.empty() || waiting_.begin()->first > now) return;
    ready_.clear();
    ready_ends_.clear();
    for (Link& link : links_) {
      link.Tend(now, ready_);
      ready_ends_.push_back(ready_.size());
    }
    for (auto next = waiting_.begin();
         !ready_.empty() && next != waiting_.end() && next->first <= now;) {
      const auto entry = next++;
      WireStream* const stream =
          entry->second->affinity ? Preferred(*entry->second, now) : LeastLoaded();
      if (stream != nullptr) stream->Add(std::move(waiting_.extract(entry).mapped()));
    }
  }

  // Ties take turns.
  WireStream* LeastLoaded() {
    WireStream* best = nullptr;
    ++turn_;
    for (size_t i = 0; i < ready_.size(); ++i) {
      WireStream* const stream = ready_[(turn_ + i) % ready_.size()];
      if (best == nullptr || stream->load() < best->load()) best = stream;
    }
    return best;
  }

  // The best first.
  std::vector<Candidate> Rank(const std::string& route, Clock::time_point now) {
    std::vector<Candidate> candidates;
    for (size_t i = 0, first = 0; i < links_.size(); first = ready_ends_[i++]) {
      Link& link = links_[i];
      const bool direct = ready_ends_[i] - first > 1;
      const auto add = [&](WireStream* plain) {
        const std::string& name = direct ? plain->peer() : link.replica().address();
        candidates.push_back({Preference(route, name), name, &link, plain, direct});
      };
      std::for_each(ready_.begin() + first, ready_.begin() + ready_ends_[i], add);
      if (first == ready_ends_[i] && link.IsConnecting(now)) add(nullptr);
    }
    std::ranges::sort(candidates, std::greater(), &Candidate::preference);
    return candidates;
  }

  // The first that is not busy, or else the least busy. Null if the job should wait for it to open.
  WireStream* Preferred(PendingJob& job, Clock::time_point now) {
    if (std::ranges::any_of(links_, [&](const Link& link) { return link.IsSettling(now); }))
      return nullptr;
    const std::string& route = job.affinity->route;
    std::vector<Candidate> candidates = Rank(route, now);
    job.replicas_to_try = static_cast<int>(candidates.size());
    const auto missed = std::ranges::find(candidates, job.affinity->missed_at, &Candidate::name);
    if (missed != candidates.end() && job.attempts == 0) candidates = {Candidate(*missed)};
    WireStream* best = nullptr;
    for (size_t i = 0; i < candidates.size(); ++i) {
      const Candidate& candidate = candidates[(job.attempts + i) % candidates.size()];
      WireStream* stream = candidate.plain;
      if (stream != nullptr && !candidate.direct) {
        if (WireStream* const routed = candidate.link->RoutedStream(route, now)) stream = routed;
      }
      if (stream == nullptr || !stream->ready()) return best;
      if (best == nullptr || stream->LoadOf(route) < best->LoadOf(route)) {
        best = stream;
        job.sent_to = candidate.name;
      }
      if (best->LoadOf(route) < kBusyJobs) break;
    }
    return best;
  }

  // Drops the streams that have ended, and gives up if every address has turned us away for good.
  void Reap() {
    bool refused = false;
    for (Link& link : links_) refused |= link.Reap();
    const auto hopeless = [&](const Link& link) {
      return link.refusal() && ((!options_.wait_for_server && link.replica().IsDown()) ||
                                link.refusal()->code() != Code::kUnavailable);
    };
    if (closed_ || !refused || !std::ranges::all_of(links_, hopeless)) return;
    for (auto& [due, job] : std::exchange(waiting_, {}))
      answered_.emplace_back(std::move(job), Refusal().value());
  }

  std::optional<Error> Refusal() const {
    for (const Link& link : links_) {
      if (link.refusal()) return link.refusal();
    }
    return std::nullopt;
  }

  void Sweep() {
    const Clock::time_point now = Clock::now();
    for (Link& link : links_) {
      link.RetireIdle(now);
      for (const auto& stream : link.streams()) stream->ExpireBy(now);
    }
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      const auto entry = next++;
      const PendingJob& job = *entry->second;
      if (!closed_ && job.job.deadline > now) continue;
      for (Link& link : links_) link.AbandonIfIgnored(now);
      // The caller learns more from what kept the job waiting than from its deadline.
      Error error =
          closed_ ? Closed()
                  : job.last_error.value_or(Refusal().value_or(Error(
                        Reason::kExpired, "the deadline passed before the job could be sent")));
      answered_.emplace_back(std::move(waiting_.extract(entry).mapped()), std::move(error));
    }
  }

  void Answered(std::unique_ptr<PendingJob> job, Outcome outcome) {
    const auto* error = std::get_if<Error>(&outcome);
    // The repair takes the same turn, or a lone caller could miss at one replica for ever.
    if (error != nullptr && error->reason == Reason::kTensorMissing) {
      if (job->affinity) {
        job->affinity->missed_at = job->sent_to;
        const auto& ids = job->affinity->unrestorable;
        if (std::ranges::find_first_of(error->missing, ids) != error->missing.end() &&
            ++job->attempts < job->replicas_to_try)
          return Wait(std::move(job));
      }
      --turn_;
    }
    const bool retry =
        error != nullptr && error->code() == Code::kUnavailable &&
        (error->reason != Reason::kDeviceLost || ++job->devices_lost <= kMaxDevicesLost);
    if (!retry) {
      answered_.emplace_back(std::move(job), std::move(outcome));
      return;
    }
    job->last_error = *error;
    job->not_before = Clock::now() + Backoff(++job->attempts);
    Wait(std::move(job));
  }

  void Deliver(std::unique_lock<std::mutex>& lock) {
    if (answered_.empty()) return;
    auto answered = std::exchange(answered_, {});
    for (const auto& [job, outcome] : answered) {
      --jobs_;
      bytes_ -= Charge(job->bytes);
    }
    room_.notify_all();
    lock.unlock();
    for (auto& [job, outcome] : answered) job->done(std::move(outcome));
    answered.clear();
    lock.lock();
  }

  const ClientOptions& options_;
  grpc::CompletionQueue queue_;
  grpc::Alarm wake_;
  Event woken_ = [](bool) {};

  std::mutex mutex_;
  std::condition_variable room_;
  std::list<int64_t> line_;  // The sizes of the jobs whose callers wait for room.
  std::deque<Link> links_;
  std::vector<WireStream*> ready_;  // During a dispatch, the plain streams that take jobs,
  std::vector<size_t> ready_ends_;  // and where each link's end.
  std::multimap<Clock::time_point, std::unique_ptr<PendingJob>> waiting_;  // By when each is due.
  std::vector<std::pair<std::unique_ptr<PendingJob>, Outcome>> answered_;
  size_t turn_ = 0;
  int jobs_ = 0;
  int64_t bytes_ = 0;
  bool closed_ = false;
  std::thread::id loop_id_;
  std::thread thread_;
};

Transport::Transport(Replicas& replicas, const ClientOptions& options)
    : impl_(std::make_unique<Impl>(replicas, options)) {}

Transport::~Transport() { Close(); }

void Transport::Send(Job job, Clock::duration delay, std::shared_ptr<Affinity> affinity,
                     Done done) {
  impl_->Send(std::move(job), delay, std::move(affinity), std::move(done));
}

void Transport::Close() { impl_->Close(); }

}  // namespace linalgd::sdk
