// linalgd: builds the server from its parts, waits for a signal, and takes it down in order.

#include <malloc.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "server/config.h"
#include "server/devices.h"
#include "server/grpc_server.h"
#include "server/http_server.h"
#include "server/log.h"
#include "server/metrics.h"
#include "server/preload.h"

namespace linalgd {
namespace {

// Blocks the stop signals in this thread and in all that it goes on to start.
sigset_t BlockStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// gRPC allocates and frees a few MiB for each chunk of an upload. By default glibc would give that
// back to the system every time, and fault it in again for the next.
// Each thread's heap keeps this much, outside the memory budget.
void KeepFreedHeap(const Config& config) {
  const int kept = static_cast<int>(
      std::clamp<int64_t>(config.memory_bytes / 32 / config.threads, 1 << 20, 16 << 20));
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
  mallopt(M_TOP_PAD, kept);
  mallopt(M_TRIM_THRESHOLD, 2 * kept);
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

HttpServer::Routes Routes(const Engine& engine, const GrpcServer& grpc, const Metrics& metrics) {
  return {{"/", [] { return Page{"linalgd " LINALGD_VERSION "\n/metrics\n/healthz\n/readyz\n"}; }},
          {"/metrics", [&] { return Page{metrics.Scrape(engine, grpc.open_streams())}; }},
          {"/healthz", [&] { return StatusPage(engine, engine.healthy(), "no device is left"); }},
          {"/readyz", [&] { return StatusPage(engine, grpc.ready(), "not ready"); }}};
}

absl::Status RunSelfTest(const Config& config) {
  LINALGD_ASSIGN_OR_RETURN(Devices devices, OpenDevices(config));
  return PrintSelfTest(devices, std::cout) ? absl::OkStatus()
                                           : Fail(Reason::kInternal, "the self-test failed");
}

absl::Status Serve(const Config& config) {
  const sigset_t stop_signals = BlockStopSignals();
  KeepFreedHeap(config);
  Log(Level::kInfo, "linalgd " LINALGD_VERSION);

  LINALGD_ASSIGN_OR_RETURN(Devices devices, OpenDevices(config));
  ScreenKernels(devices);
  std::vector<std::string> names = {devices.cpu->traits().name};
  for (const auto& accelerator : devices.accelerators) names.push_back(accelerator->traits().name);
  Metrics metrics(names);
  Engine engine(std::move(devices.accelerators), std::move(devices.cpu), config.engine, metrics);
  for (const DeviceInfo& device : engine.devices()) {
    Log(Level::kInfo, "device ", device.name, ": ", device.description, ", ", device.streams,
        " streams");
  }
  if (!config.preload.empty()) LINALGD_RETURN_IF_ERROR(PreloadFolder(config.preload, engine));

  LINALGD_ASSIGN_OR_RETURN(const auto grpc, GrpcServer::Start(engine, config));
  LINALGD_ASSIGN_OR_RETURN(const auto http,
                           HttpServer::Start(config.http_listen, Routes(engine, *grpc, metrics)));
  Log(Level::kInfo, "serving HTTP on ", http->address().ToString());
  Log(Level::kInfo, "serving gRPC on ", grpc->address());

  int signal = 0;
  sigwait(&stop_signals, &signal);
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
  const absl::Status status =
      config->self_test ? linalgd::RunSelfTest(*config) : linalgd::Serve(*config);
  if (!status.ok()) linalgd::Log(Level::kError, status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
