// linalgd: builds the server from its parts, waits for a signal, and takes it down in order.

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "server/app/allocator.h"
#include "server/app/config.h"
#include "server/app/devices.h"
#include "server/app/grpc_server.h"
#include "server/app/preload.h"
#include "server/monitoring/http_server.h"
#include "server/monitoring/log.h"
#include "server/monitoring/metrics.h"

namespace linalgd {
namespace {

// Blocks those that we wait for, in this thread and in all that it goes on to start.
sigset_t BlockSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Nothing that a client or a stuck kernel does may hold up the exit.
void ExitAfter(Clock::duration limit) {
  std::thread([limit] {
    std::this_thread::sleep_for(limit);
    Log(Level::kWarn, "exiting with work unfinished: --drain-timeout has passed");
    std::_Exit(EXIT_SUCCESS);
  }).detach();
}

Page StatusPage(const Engine& engine, bool ok, const char* otherwise) {
  Page page{absl::StrCat(ok ? "ok" : otherwise, "\n"), ok};
  for (const DeviceInfo& device : engine.devices()) {
    absl::StrAppend(&page.text, device.name, device.up ? " up\n" : " down\n");
  }
  return page;
}

Page HealthPage(const Engine& engine, const GrpcServer& grpc) {
  if (!grpc.listening()) return StatusPage(engine, false, "the gRPC listener is dead");
  return StatusPage(engine, engine.healthy(), "no device is left");
}

HttpServer::Routes Pages(const Engine& engine, const GrpcServer& grpc, const Metrics& metrics) {
  return {{"/", [] { return Page{"linalgd " LINALGD_VERSION "\n/metrics\n/healthz\n/readyz\n"}; }},
          {"/metrics", [&] { return Page{metrics.Scrape(engine, grpc.open_streams())}; }},
          {"/healthz", [&] { return HealthPage(engine, grpc); }},
          {"/readyz", [&] { return StatusPage(engine, grpc.ready(), "not ready"); }}};
}

void SwitchOffFailures(const std::vector<FailedKernel>& failures, Engine& engine,
                       Metrics& metrics) {
  for (const auto& [device, result, target, replaced] : failures) {
    if (!replaced) engine.DisableKernel(device, *result.op, result.dtype);
    metrics.OnKernelDisabled(
        device, result.op->info.name,
        absl::StrCat(result.op->info.name, " of ", Name(result.dtype),
                     target.empty() ? "" : " (" + target + ")",
                     " is switched off, since it failed its self-test (", result.failure, ")"));
  }
}

// Rereads --preload meanwhile. Returns the signal to stop.
int AwaitStop(const sigset_t& signals, const Config& config, Preloader& preloader) {
  constexpr timespec kWatchPeriod{.tv_nsec = 500'000'000};
  for (;;) {
    const int signal =
        sigtimedwait(&signals, nullptr, config.preload_watch ? &kWatchPeriod : nullptr);
    if (signal == SIGTERM || signal == SIGINT) return signal;
    if (config.preload.empty()) {
      if (signal == SIGHUP) Log(Level::kInfo, "SIGHUP: there is no --preload to reread");
    } else if (signal == SIGHUP || config.preload_watch) {
      preloader.Reload(/*everything=*/signal == SIGHUP);
    }
  }
}

absl::Status Serve(const Config& config) {
  const sigset_t signals = BlockSignals();
  const FreeHeapLimit free_heap_limit(config.FreeHeapBytes());
  Log(Level::kInfo, "linalgd " LINALGD_VERSION);

  if (const std::string& folder = config.engine.data.folder; !folder.empty()) {
    std::string warning;
    LINALGD_RETURN_IF_ERROR(InContext(PrepareDataFolder(folder, warning), "--data-dir " + folder));
    if (!warning.empty())
      Log(Level::kWarn, "--data-dir ", folder, " may serve only reads: ", warning);
  }

  LINALGD_ASSIGN_OR_RETURN(Devices devices, OpenTestedDevices(config));
  std::vector<std::string> names = {devices.cpu->traits().name};
  for (const auto& accelerator : devices.accelerators) names.push_back(accelerator->traits().name);
  Metrics metrics(names, config.slow_job);
  Engine engine(std::move(devices.accelerators), std::move(devices.cpu), config.engine, metrics);
  SwitchOffFailures(devices.failures, engine, metrics);
  Log(Level::kInfo, "memory: a budget of ", config.memory_bytes >> 20, " MiB, and an allowance of ",
      config.AllowanceBytes() >> 20, " MiB for BLAS and up to ", config.max_connections,
      " connections");
  for (const DeviceInfo& device : engine.devices()) {
    Log(Level::kInfo, "device ", device.name, ": ", device.description, ", ", device.streams,
        " streams");
  }
  Preloader preloader(config.preload, config.engine.store_bytes, engine);
  if (!config.preload.empty()) LINALGD_RETURN_IF_ERROR(preloader.Load());

  LINALGD_ASSIGN_OR_RETURN(const auto grpc, GrpcServer::Start(engine, config));
  LINALGD_ASSIGN_OR_RETURN(const auto http,
                           HttpServer::Start(config.http_listen, Pages(engine, *grpc, metrics)));
  Log(Level::kInfo, "serving HTTP on ", http->address().ToString());
  Log(Level::kInfo, "serving gRPC on ", grpc->address());

  const int signal = AwaitStop(signals, config, preloader);
  Log(Level::kInfo, signal == SIGTERM ? "SIGTERM" : "SIGINT", ": draining");
  ExitAfter(config.drain_timeout);
  // The last tenth is for cancelling whatever remains.
  if (!grpc->Drain(Clock::now() + config.drain_timeout * 9 / 10)) {
    Log(Level::kWarn, "cancelling the calls that did not finish within --drain-timeout");
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace linalgd

int main(int argc, char** argv) {
  using linalgd::Level;
  const std::variant<linalgd::Config, int> parsed = linalgd::ParseConfig(argc, argv);
  const auto* config = std::get_if<linalgd::Config>(&parsed);
  if (config == nullptr) return *std::get_if<int>(&parsed);
  linalgd::SetUpLog(config->log_level, config->log_format);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on a file's size is then DISK_FULL.
  const absl::Status status =
      config->self_test ? linalgd::PrintSelfTest(*config, std::cout) : linalgd::Serve(*config);
  if (!status.ok()) linalgd::Log(Level::kError, status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
