// bench_load: a bare gRPC client that puts any service under the same closed-loop load. It sends
// messages that are already serialised, and looks in each reply for the floats that it should hold.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/synchronization/mutex.h"
#include "grpcpp/generic/generic_stub.h"
#include "grpcpp/grpcpp.h"
#include "nlohmann/json.hpp"
#include "tests/bench/native/events.h"

namespace linalgd::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr float kTolerance = 1e-3F;
constexpr std::chrono::seconds kPatience{60};  // Past the run's end, before a call is given up.

struct Options {
  std::string server;
  std::string method;
  std::filesystem::path cases;
  bool stream = false;
  int clients = 1;
  int connections = 1;
  double seconds = 1;
};

std::string Contents(const std::filesystem::path& path) {
  std::string bytes(std::filesystem::file_size(path), '\0');
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

std::string Varint(size_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

// One client: the request that it keeps sending, and what the reply must hold.
struct Client {
  Client(const std::filesystem::path& stem, int index)
      : answer(Contents(stem.string() + ".answer")),
        length(Varint(answer.size())),
        tag('\x08' + Varint(index + 1)) {
    const grpc::Slice slice(Contents(stem.string() + ".request"));
    request = {&slice, 1};
  }

  bool IsAnswerAt(std::string_view got) const {
    if (got.size() < answer.size()) return false;
    uint32_t wrong = 0;
    for (size_t at = 0; at < answer.size(); at += sizeof(float)) {
      float pair[2];
      std::memcpy(&pair[0], &got[at], sizeof(float));
      std::memcpy(&pair[1], answer.data() + at, sizeof(float));
      wrong += std::abs(pair[0] - pair[1]) < kTolerance ? 0 : 1;
    }
    return wrong == 0;
  }

  bool IsAnsweredBy(std::string_view reply) const {
    for (size_t at = reply.find(length); at != std::string_view::npos;
         at = reply.find(length, at + 1)) {
      if (IsAnswerAt(reply.substr(at + length.size()))) return true;
    }
    return false;
  }

  std::string answer;
  std::string length;  // What stands before the answer in a message.
  std::string tag;     // What a stream's reply to it starts with.
  grpc::ByteBuffer request;
  Clock::time_point sent;
  bool answered = false;
};

class Run {
 public:
  explicit Run(const Options& given) : options(given) {}

  void Begin(Client& client) {
    ++in_flight;
    client.sent = Clock::now();
  }

  std::string_view Flatten(const grpc::ByteBuffer& reply) {
    if (!reply.TrySingleSlice(&flat_).ok() && !reply.DumpToSingleSlice(&flat_).ok()) return {};
    return {reinterpret_cast<const char*>(flat_.begin()), flat_.size()};
  }

  // Whether the client should send again. The clock starts once every client has had a reply.
  bool End(Client& client, std::string_view reply) {
    --in_flight;
    const Clock::time_point now = Clock::now();
    if (!client.IsAnsweredBy(reply)) return Fail("a wrong answer");
    if (now > start_) latencies_us_.push_back(Seconds(now - client.sent).count() * 1e6);
    if (!std::exchange(client.answered, true) && ++answered_ == options.clients) start_ = now;
    return errors_ == 0 && now - start_ < Seconds(options.seconds);
  }

  bool Fail(const std::string& why) {
    if (errors_++ == 0) first_error_ = why;
    return false;
  }

  void SetDeadline(grpc::ClientContext& context) const {
    context.set_deadline(std::chrono::system_clock::now() + kPatience +
                         std::chrono::ceil<std::chrono::seconds>(Seconds(options.seconds)));
  }

  bool over() const { return in_flight == 0 || errors_ > 0; }

  nlohmann::json Figures() {
    const auto jobs = static_cast<double>(latencies_us_.size());
    const double elapsed = Seconds(Clock::now() - start_).count();
    std::ranges::sort(latencies_us_);
    const auto percentile = [&](double share) {
      return jobs == 0 ? 0 : latencies_us_[static_cast<size_t>(std::ceil(share * jobs)) - 1];
    };
    return {{"jobs", latencies_us_.size()}, {"errors", errors_},
            {"first_error", first_error_},  {"jobs_per_second", jobs / elapsed},
            {"p50_us", percentile(0.5)},    {"p99_us", percentile(0.99)}};
  }

  const Options& options;
  grpc::CompletionQueue queue;
  std::vector<Client> clients;
  int in_flight = 0;

 private:
  grpc::Slice flat_;
  Clock::time_point start_ = Clock::time_point::max();
  std::vector<double> latencies_us_;
  int answered_ = 0;
  int errors_ = 0;
  std::string first_error_;
};

// One client's calls, one after another.
class UnaryCaller {
 public:
  UnaryCaller(Run& run, grpc::GenericStub& stub, Client& client)
      : run_(run), stub_(stub), client_(client) {
    Call();
  }

 private:
  void Call() {
    call_.reset();
    run_.SetDeadline(context_.emplace());
    run_.Begin(client_);
    call_ = stub_.PrepareUnaryCall(&*context_, run_.options.method, client_.request, &run_.queue);
    call_->StartCall();
    call_->Finish(&reply_, &status_, &finished_);
  }

  Run& run_;
  grpc::GenericStub& stub_;
  Client& client_;
  std::optional<grpc::ClientContext> context_;
  std::unique_ptr<grpc::GenericClientAsyncResponseReader> call_;
  grpc::ByteBuffer reply_;
  grpc::Status status_;
  Event finished_ = [this](bool) {
    if (status_.ok() ? run_.End(client_, run_.Flatten(reply_)) : run_.Fail(status_.error_message()))
      Call();
  };
};

// One stream, shared by every `connections`th client from `first`.
class StreamCaller {
 public:
  StreamCaller(Run& run, grpc::GenericStub& stub, int first) : run_(run) {
    run.SetDeadline(context_);
    call_ = stub.PrepareCall(&context_, run.options.method, &run.queue);
    writer_.emplace(*call_, [] {});
    for (int i = first; i < run.options.clients; i += run.options.connections) {
      clients_.push_back(&run.clients[i]);
      run.Begin(run.clients[i]);
    }
    call_->StartCall(&started_);
  }

 private:
  void OnRead(bool ok) {
    const std::string_view reply = ok ? run_.Flatten(reply_) : "";
    const auto found = std::ranges::find_if(
        clients_, [&](const Client* client) { return reply.starts_with(client->tag); });
    if (found == clients_.end()) {
      run_.Fail(ok ? "a reply with no tag of ours" : "the stream ended");
      return;
    }
    if (Client& client = **found; run_.End(client, reply)) {
      run_.Begin(client);
      writer_->Add(client.request);
    }
    call_->Read(&reply_, &read_);
  }

  Run& run_;
  std::vector<Client*> clients_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  std::optional<Writer<grpc::GenericClientAsyncReaderWriter>> writer_;
  grpc::ByteBuffer reply_;
  Event read_ = [this](bool ok) { OnRead(ok); };
  Event started_ = [this](bool) {
    for (const Client* client : clients_) writer_->Add(client->request);
    call_->Read(&reply_, &read_);
  };
};

[[noreturn]] void Measure(const Options& options) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  Run run(options);
  for (int i = 0; i < options.clients; ++i)
    run.clients.emplace_back(options.cases / std::to_string(i), i);
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);  // Or equal channels share a socket.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  std::deque<grpc::GenericStub> stubs;
  std::deque<StreamCaller> streams;
  std::deque<UnaryCaller> callers;
  for (int i = 0; i < options.connections; ++i) {
    stubs.emplace_back(
        grpc::CreateCustomChannel(options.server, grpc::InsecureChannelCredentials(), arguments));
    if (options.stream) streams.emplace_back(run, stubs.back(), i);
  }
  for (int i = 0; !options.stream && i < options.clients; ++i)
    callers.emplace_back(run, stubs[i % options.connections], run.clients[i]);
  while (!run.over()) HandleNextEvent(run.queue);
  std::cout << run.Figures() << '\n' << std::flush;
  std::_Exit(EXIT_SUCCESS);  // Calls may still be open.
}

}  // namespace
}  // namespace linalgd::bench

int main(int argc, char** argv) try {
  linalgd::bench::Options options;
  CLI::App app("Puts a gRPC service under load, and prints its figures as JSON");
  app.add_option("--server", options.server)->required();
  app.add_option("--method", options.method, "/package.Service/Method")->required();
  app.add_option("--cases", options.cases, "Has I.request and I.answer (float32) for each client I")
      ->required();
  app.add_flag("--stream", options.stream, "Share streams; client I's messages have the tag I + 1");
  app.add_option("--clients", options.clients)->check(CLI::PositiveNumber);
  app.add_option("--connections", options.connections)->check(CLI::PositiveNumber);
  app.add_option("--seconds", options.seconds)->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  linalgd::bench::Measure(options);
} catch (const std::exception& error) {
  std::cerr << "bench_load: " << error.what() << '\n';
  return EXIT_FAILURE;
}
