#include "server/app/config.h"

#include <limits>

#include "CLI/CLI.hpp"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/duration.h"
#include "kernels/cpu/runtime/blas.h"
#include "server/api/parse_size.h"
#include "server/app/host_limits.h"
#include "server/rpc/listener.h"

namespace linalgd {
namespace {

constexpr int kUsageExit = 2;
constexpr int64_t kNoMaximum = std::numeric_limits<int64_t>::max() / 4;

// A connection with TLS and a call on it.
constexpr int64_t kConnectionBytes = 48 << 10;
// What a server with no clients holds, generously.
constexpr int64_t kIdleBytes = 48 << 20;

std::optional<HostPort> ParseHostPort(const std::string& text) {
  const size_t colon = text.rfind(':');
  HostPort address{text.substr(0, colon)};
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > 65535) {
    return std::nullopt;
  }
  return address;
}

std::optional<DeviceChoice> ParseDevice(const std::string& text) {
  const std::string word = absl::AsciiStrToLower(text);
  if (word == "auto" || word == "cpu" || word == "ascend") return DeviceChoice{.kind = word};
  if (!word.starts_with("ascend:")) return std::nullopt;
  DeviceChoice choice{.kind = "ascend"};
  for (const absl::string_view part : absl::StrSplit(word.substr(word.find(':') + 1), ',')) {
    int id = 0;
    if (!absl::SimpleAtoi(part, &id) || id < 0 || std::ranges::count(choice.ids, id) > 0)
      return std::nullopt;
    choice.ids.push_back(id);
  }
  return choice;
}

std::string VariableOf(const std::string& flag) {
  return "LINALGD_" + absl::AsciiStrToUpper(absl::StrReplaceAll(flag, {{"-", "_"}}));
}

// Every flag is parsed here and not by a CLI11 validator, since newer CLI11 ignores a variable that
// fails one.
class Flags {
 public:
  explicit Flags(CLI::App& app) : app_(app) {}

  // `parse` returns nothing to refuse the text.
  template <typename T, typename Parse>
  void Add(const std::string& name, T& value, const char* type, const std::string& expected,
           const std::string& help, Parse parse) {
    const std::string variable = VariableOf(name);
    const auto assign = [=, &value](const std::string& text) {
      const auto parsed = parse(text);
      if (!parsed) {
        throw CLI::ValidationError(absl::StrCat("--", name, " (or ", variable, ") is ",
                                                Quoted(text), "; expected ", expected));
      }
      value = static_cast<T>(*parsed);
    };
    app_.add_option_function<std::string>("--" + name, assign, help)
        ->envname(variable)
        ->type_name(type)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }

  template <typename T>
  void Count(const std::string& name, T& value, int64_t most, const std::string& help) {
    Add(name, value, "N", absl::StrCat("1 to ", most), help, [=](const std::string& text) {
      int64_t count = 0;
      return absl::SimpleAtoi(text, &count) && count >= 1 && count <= most ? std::optional(count)
                                                                           : std::nullopt;
    });
  }

  void Size(const std::string& name, int64_t& value, const std::string& help, int64_t least = 1,
            int64_t most = kNoMaximum) {
    const std::string range =
        most == kNoMaximum ? "" : absl::StrCat(", from ", least, " to ", most, " bytes");
    Add(name, value, "SIZE", "a positive size such as 512MiB" + range, help,
        [=](const std::string& text) {
          const std::optional<int64_t> bytes = ParseSize(text);
          return bytes >= least && bytes <= most ? bytes : std::nullopt;
        });
  }

  void Time(const std::string& name, Clock::duration& value, const std::string& help,
            bool allow_zero) {
    Add(name, value, "TIME",
        absl::StrCat("a ", allow_zero ? "" : "positive ", "time such as 250us, 30s or 5min"), help,
        [=](const std::string& text) {
          const std::optional<Clock::duration> time = ParseDuration(text);
          // A bare 30 might be meant as milliseconds or as seconds.
          const bool has_unit = !text.empty() && absl::ascii_isalpha(text.back());
          return (time == Clock::duration::zero() ? allow_zero : has_unit) ? time : std::nullopt;
        });
  }

  // An empty path, as from an unset shell variable, must not turn a safeguard off.
  void File(const std::string& name, std::string& value, const std::string& help,
            const char* type = "FILE") {
    if (const char* given = std::getenv(VariableOf(name).c_str());
        given != nullptr && *given == '\0') {
      throw CLI::ValidationError(VariableOf(name) +
                                 " is empty; expected a file's path, or no such variable");
    }
    Add(name, value, type, "a file's path", help,
        [](const std::string& text) { return text.empty() ? std::nullopt : std::optional(text); });
  }

  void Choice(const std::string& name, std::string& value,
              const std::vector<std::string>& choices) {
    const std::string list = CLI::detail::join(choices, ", ");
    Add(name, value, "WORD", "one of " + list, absl::StrCat(list, " [", value, "]"),
        [=](const std::string& text) {
          const std::string word = absl::AsciiStrToLower(text);
          return std::ranges::count(choices, word) > 0 ? std::optional(word) : std::nullopt;
        });
  }

 private:
  CLI::App& app_;
};

void DeclareSecurityFlags(Flags& flags, Config& config) {
  flags.File("tls-cert", config.tls.cert, "Serves TLS with this PEM certificate chain; reloaded");
  flags.File("tls-key", config.tls.key, "Its PEM private key");
  flags.File("tls-client-ca", config.tls.client_ca,
             "Requires client certificates from these authorities");
  flags.File("token-file", config.token_file,
             "Requires a bearer token: TOKEN [admin] [name=NAME] [weight=N] [store=SIZE] "
             "[disk=SIZE] on each line; reloaded");
}

void DeclareFlags(Flags flags, Config& config) {
  EngineOptions& engine = config.engine;
  flags.Add("listen", config.listen, "ADDRESS", "HOST:PORT or unix:PATH",
            "gRPC's HOST:PORT or unix:PATH; port 0 picks a free one [127.0.0.1:50051]",
            [](const std::string& text) -> std::optional<Address> {
              if (text.starts_with("unix://")) return UnixSocket{text.substr(7)};
              if (text.starts_with("unix:")) return UnixSocket{text.substr(5)};
              return ParseHostPort(text);
            });
  flags.Add("http-listen", config.http_listen, "ADDRESS", "HOST:PORT",
            "Serves /metrics, /healthz and /readyz [127.0.0.1:9464]", ParseHostPort);
  flags.Add("device", config.device, "DEVICE",
            "auto, cpu, ascend, or distinct NPUs as in ascend:0,1",
            "auto, cpu, ascend or ascend:0,1 [auto: the NPUs if there are any]", ParseDevice);
  flags.Choice("cpu-target", config.cpu_target, {"auto", "avx3", "avx2", "sse4", "neon", "scalar"});
  flags.Add("audit-rate", engine.audit_rate, "SHARE", "a number from 0 to 1",
            "The share of jobs whose results are checked before they are sent [0.001]",
            [](const std::string& text) {
              double rate = 0;
              return absl::SimpleAtod(text, &rate) && rate >= 0 && rate <= 1 ? std::optional(rate)
                                                                             : std::nullopt;
            });
  flags.Time("device-timeout", config.device_timeout, "When an NPU's batch counts as hung [60s]",
             false);
  flags.Count("streams", engine.streams, 64, "Streams, and so workers, for each device [2]");
  flags.Count("threads", config.threads, 4096, "CPU threads that compute at once [the CPU quota]");
  flags.Count("max-batch", engine.max_batch, 4096, "Jobs in one launch [64]");
  flags.Time("max-batch-wait", engine.max_batch_wait, "How long a job waits for company [0]", true);
  flags.Size(
      "memory-bytes", config.memory_bytes,
      "The budget for what clients make us hold [80% of memory, or what the allowance leaves]");
  flags.Count("queue-jobs", engine.queue_jobs, 1 << 24, "Jobs admitted and not finished [4096]");
  flags.Size("queue-bytes", engine.queue_bytes,
             "Their bytes, and unsent replies [a quarter of the budget]");
  flags.Size("store-bytes", engine.store_bytes, "Resident tensors [half of the budget]");
  flags.Size("max-job-bytes", engine.max_job_bytes,
             "One job's inputs, intermediates and outputs [a quarter of the budget]");
  flags.Size("max-message-bytes", config.max_message_bytes, "One gRPC message [16MiB]", 64 << 10,
             1 << 30);
  flags.Add("preload", config.preload, "DIR", "a folder",
            "Serves the arrays in the folder's files by name",
            [](const std::string& text) { return std::optional(text); });
  flags.File("data-dir", engine.data.folder,
             "The folder for durable tensors, which replicas may share", "DIR");
  flags.Size("data-bytes", engine.data.capacity, "The most that it may hold [no limit]");
  flags.Time("drain-timeout", config.drain_timeout, "How long shutdown may take [30s]", false);
  flags.Time("stream-max-age", config.stream_max_age, "When a stream is asked to move on [5min]",
             false);
  flags.Time("stall-timeout", engine.stall_timeout,
             "How long an upload or an unread reply may make no progress [30s]", false);
  flags.Count("max-open-streams", config.max_open_streams, 1 << 24,
              "Clients' streams [one for each MiB of the budget, and at least 1024]");
  DeclareSecurityFlags(flags, config);
  flags.Time("slow-job", config.slow_job, "Logs the jobs that take longer than this [1s]", true);
  flags.Choice("log-level", config.log_level, {"debug", "info", "warn", "error"});
  flags.Choice("log-format", config.log_format, {"text", "json"});
}

void CheckTls(const TlsFiles& tls) {
  if (tls.cert.empty() != tls.key.empty() || (tls.cert.empty() && !tls.client_ca.empty())) {
    throw CLI::ValidationError("TLS needs both --tls-cert and --tls-key");
  }
}

int64_t BlasBytes(const Config& config) {
  return std::min(config.threads, cpu::kMaxBlasCalls) * cpu::kBlasCallBytes;
}

// The default budget leaves a fifth of the memory, which is a quarter of itself, for the idle
// server and the allowance. Connections get what BLAS leaves of that, and only on a small machine
// does the budget have to give way.
void SettleBudget(Config& config, const HostLimits& host) {
  const bool given = config.memory_bytes != 0;
  if (!given) config.memory_bytes = host.memory_bytes / 5 * 4;
  const int64_t budget = config.memory_bytes;
  if (config.max_open_streams == 0) config.max_open_streams = std::max<int64_t>(1024, budget >> 20);
  const int64_t room = std::min(budget / 8, budget / 4 - kIdleBytes - BlasBytes(config));
  config.max_connections =
      std::min(ConnectionsWithin(host.descriptors),
               std::max({int64_t{1024}, config.max_open_streams, room / kConnectionBytes}));
  if (given) return;
  config.memory_bytes = std::clamp(host.memory_bytes - kIdleBytes - config.AllowanceBytes(),
                                   host.memory_bytes / 2, budget);
}

// The sizes left at 0 take their shares of the budget.
void ShareBudget(Config& config) {
  EngineOptions& engine = config.engine;
  const int64_t budget = config.memory_bytes;
  if (engine.queue_bytes == 0)
    engine.queue_bytes = std::min(budget / 4, budget - engine.store_bytes);
  if (engine.store_bytes == 0)
    engine.store_bytes = std::min(budget / 2, budget - engine.queue_bytes);
  if (engine.max_job_bytes == 0) engine.max_job_bytes = budget / 4;
  if (std::min(engine.queue_bytes, engine.store_bytes) <= 0 ||
      engine.queue_bytes + engine.store_bytes > budget) {
    throw CLI::ValidationError(
        absl::StrCat("--store-bytes and --queue-bytes must both fit in the budget of ", budget,
                     " bytes; lower them or raise --memory-bytes"));
  }
}

}  // namespace

std::variant<Config, int> ParseConfig(int argc, char** argv) {
  const HostLimits host = WithinCgroup(MachineLimits());
  Config config{
      .threads = host.cores,
      .max_open_streams = 0,
      .engine = {.queue_bytes = 0, .max_job_bytes = 0, .store_bytes = 0, .audit_rate = 0.001}};
  CLI::App app("Serves linear algebra over gRPC. Sizes and times take units: 512MiB, 30s.",
               "linalgd");
  app.set_version_flag("--version", "linalgd " LINALGD_VERSION);

  app.add_flag("--self-test", config.self_test,
               "Check every kernel on every device and SIMD target, print a table, and exit")
      ->envname("LINALGD_SELF_TEST");
  app.add_flag("--preload-watch", config.preload_watch,
               "Reread --preload whenever it changes, as SIGHUP does")
      ->envname("LINALGD_PRELOAD_WATCH");
  try {
    DeclareFlags(Flags(app), config);
    app.parse(argc, argv);
    SettleBudget(config, host);
    ShareBudget(config);
    CheckTls(config.tls);
    if (config.preload_watch && config.preload.empty())
      throw CLI::ValidationError("--preload-watch needs --preload");
    if (config.engine.data.folder.empty() && config.engine.data.capacity != DataOptions().capacity)
      throw CLI::ValidationError("--data-bytes needs --data-dir");
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageExit;
  }
  return config;
}

int64_t Config::AllowanceBytes() const {
  return BlasBytes(*this) + max_connections * kConnectionBytes;
}

ApiOptions Config::Api() const {
  using std::chrono::microseconds;
  using std::chrono::milliseconds;
  ApiOptions api{.max_message_bytes = max_message_bytes,
                 .max_open_streams = max_open_streams,
                 // Each is held twice while it is parsed.
                 .max_unary_reads = TransportBytes() / (2 * max_message_bytes),
                 .stream_unread_bytes = std::min<int64_t>(32 << 20, engine.queue_bytes / 4),
                 .stream_max_age = stream_max_age,
                 .stall_timeout = engine.stall_timeout,
                 .version = LINALGD_VERSION};
  api.limits = {{"max_message_bytes", max_message_bytes},
                {"max_job_bytes", engine.max_job_bytes},
                {"memory_bytes", memory_bytes},
                {"queue_jobs", engine.queue_jobs},
                {"queue_bytes", engine.queue_bytes},
                {"store_bytes", engine.store_bytes},
                {"data_bytes", engine.data.folder.empty() ? 0 : engine.data.capacity},
                {"max_batch", engine.max_batch},
                {"max_batch_wait_us", engine.max_batch_wait / microseconds(1)},
                {"threads", threads},
                {"max_rank", kMaxRank},
                {"max_steps", kMaxSteps},
                {"max_inputs", kMaxInputs},
                {"max_name_bytes", kMaxNameBytes},
                {"stream_unread_bytes", api.stream_unread_bytes},
                {"max_open_streams", max_open_streams},
                {"max_connections", max_connections},
                {"allowance_bytes", AllowanceBytes()},
                {"transport_bytes", TransportBytes()},
                {"spare_bytes", SpareBytes()},
                {"stall_timeout_ms", engine.stall_timeout / milliseconds(1)},
                {"stream_max_age_ms", stream_max_age / milliseconds(1)},
                {"device_timeout_ms", device_timeout / milliseconds(1)},
                {"drain_timeout_ms", drain_timeout / milliseconds(1)}};
  return api;
}

}  // namespace linalgd
