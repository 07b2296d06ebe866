#include "server/devices.h"

#include "absl/strings/str_format.h"
#include "kernels/ascend/ascend_device.h"
#include "kernels/cpu/cpu_device.h"
#include "server/engine/self_test.h"
#include "server/log.h"

namespace linalgd {

absl::StatusOr<Devices> OpenDevices(const Config& config) {
  Devices devices{.cpu = cpu::NewCpuDevice(config.threads, config.SpareBytes())};
  if (config.device.kind == "cpu") return devices;
  auto npus = ascend::OpenAscendDevices(
      config.device.ids, config.device_timeout,
      [](const absl::Status& why) { Log(Level::kWarn, "leaving out ", why.message()); });
  if (npus.ok()) {
    devices.accelerators = *std::move(npus);
  } else if (config.device.kind == "auto") {
    Log(Level::kInfo, "serving without an NPU: ", npus.status().message());
  } else {
    return InContext(npus.status(), "--device ascend");
  }
  if (devices.accelerators.size() > Engine::kMaxAccelerators) {
    return Fail(Reason::kBadRequest, "there are ", devices.accelerators.size(),
                " NPUs; name at most ", Engine::kMaxAccelerators, " with --device");
  }
  return devices;
}

void ScreenKernels(Devices& devices) {
  for (std::unique_ptr<Device>& device : devices.accelerators) {
    std::vector<KernelVerdict> verdicts = SelfTest(*device, *devices.cpu, /*thorough=*/false);
    for (const KernelVerdict& verdict : verdicts) {
      if (verdict.failure.empty()) continue;
      Log(Level::kWarn, device->traits().name, ": ", verdict.op, " of ", Name(verdict.dtype),
          " is switched off, since it failed its self-test (", verdict.failure, ")");
    }
    device = WithoutFailures(std::move(device), std::move(verdicts));
  }
}

bool PrintSelfTest(Devices& devices, std::ostream& out) {
  std::vector<Device*> all = {devices.cpu.get()};
  for (const auto& accelerator : devices.accelerators) all.push_back(accelerator.get());
  out << "linalgd " LINALGD_VERSION "\n\n";
  for (const Device* device : all)
    out << "- " << device->traits().name << ": " << device->traits().description << "\n";

  const auto print_row = [&](const auto&... cells) {
    out << absl::StrFormat("| %-9s | %-16s | %-8s | %5s | %-11s | %s |\n", cells...) << std::flush;
  };
  out << "\n";
  print_row("Device", "Operation", "Dtype", "Cases", "Check", "Result");
  print_row("---", "---", "---", "---", "---", "---");
  int failures = 0;
  for (Device* device : all) {
    for (const KernelVerdict& verdict : SelfTest(*device, *devices.cpu, /*thorough=*/true)) {
      failures += verdict.failure.empty() ? 0 : 1;
      print_row(device->traits().name, verdict.op, Name(verdict.dtype), absl::StrCat(verdict.cases),
                verdict.exact ? "bit for bit" : "error bound",
                verdict.failure.empty() ? "ok" : "FAILED: " + verdict.failure);
    }
  }
  out << "\n"
      << (failures == 0 ? "Every kernel passed."
                        : absl::StrCat("Kernels that failed: ", failures, "."))
      << "\n";
  return failures == 0;
}

}  // namespace linalgd
