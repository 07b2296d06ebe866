#include "server/app/devices.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/ascend/ascend_device.h"
#include "kernels/cpu/cpu_device.h"
#include "kernels/cpu/runtime/blas.h"
#include "server/monitoring/log.h"

namespace linalgd {
namespace {

using DeviceList = std::vector<std::unique_ptr<Device>>;

// The SIMD targets that --cpu-target allows, widest first.
absl::StatusOr<std::vector<std::string>> AllowedTargets(const Config& config) {
  std::vector<std::string> targets = cpu::SimdTargets();
  if (config.cpu_target == "auto") return targets;
  const auto widest = std::ranges::find(targets, absl::AsciiStrToUpper(config.cpu_target));
  if (widest != targets.end()) return std::vector(widest, targets.end());
  return Fail(Reason::kBadRequest, "--cpu-target is ", config.cpu_target,
              ", which cannot run here; expected auto or one of ",
              absl::AsciiStrToLower(absl::StrJoin(targets, ", ")));
}

absl::StatusOr<DeviceList> OpenAccelerators(const Config& config) {
  if (config.device.kind == "cpu") return DeviceList();
  auto npus = ascend::OpenAscendDevices(
      config.device.ids, config.device_timeout,
      [](const absl::Status& why) { Log(Level::kWarn, "leaving out ", why.message()); });
  if (!npus.ok()) {
    if (config.device.kind != "auto") return InContext(npus.status(), "--device ascend");
    Log(Level::kInfo, "serving without an NPU: ", npus.status().message());
    return DeviceList();
  }
  if (npus->size() <= Engine::kMaxAccelerators) return npus;
  return Fail(Reason::kBadRequest, "there are ", npus->size(), " NPUs; name at most ",
              Engine::kMaxAccelerators, " with --device");
}

std::vector<FailedKernel> QuickFailures(Device& device) {
  const DeviceTraits& traits = device.traits();
  const Clock::time_point start = Clock::now();
  std::vector<FailedKernel> failures;
  int cases = 0;
  for (KernelResult& result : SelfTest(device, /*thorough=*/false).RunAll()) {
    cases += result.cases;
    if (result.failed()) failures.push_back({traits.name, std::move(result), traits.targets[0]});
  }
  Log(Level::kInfo, "self-test of ", traits.name, traits.targets[0].empty() ? "" : " ",
      traits.targets[0], ": ", cases, " cases in ",
      (Clock::now() - start) / std::chrono::milliseconds(1), " ms");
  return failures;
}

void OpenTestedCpu(const Config& config, const std::vector<std::string>& targets,
                   Devices& devices) {
  std::vector<std::vector<FailedKernel>> failures;
  for (size_t i = 0; i < targets.size() && (i == 0 || !failures.back().empty()); ++i) {
    devices.cpu = cpu::NewCpuDevice(config.threads, config.SpareBytes(), targets[i]);
    failures.push_back(QuickFailures(*devices.cpu));
  }
  const size_t chosen =
      std::ranges::min_element(failures, {}, [](const auto& all) { return all.size(); }) -
      failures.begin();
  // Anew, so that it starts with no spare buffers of the test's.
  devices.cpu = cpu::NewCpuDevice(config.threads, config.SpareBytes(), targets[chosen]);
  for (size_t i = 0; i <= chosen; ++i) {
    if (i < chosen)
      Log(Level::kWarn, "the SIMD target ", targets[i], " failed its self-test, and gives way to ",
          targets[chosen]);
    for (FailedKernel& failure : failures[i]) {
      failure.replaced = i < chosen;
      devices.failures.push_back(std::move(failure));
    }
  }
}

void LogBlas(const std::string& widest_target) {
  const cpu::BlasInfo blas = cpu::DescribeBlas();
  Log(Level::kInfo, blas.version, " uses its ", blas.core, " kernels");
  // Those are what it falls back to on a processor that is newer than itself.
  if (blas.core == "Prescott" && widest_target.starts_with("AVX")) {
    Log(Level::kWarn, "OpenBLAS has chosen SSE3 kernels, so matmul and cholesky are several times ",
        "slower than they could be; set OPENBLAS_CORETYPE=",
        widest_target == "AVX2" ? "Haswell" : "SkylakeX");
  }
}

}  // namespace

absl::StatusOr<Devices> OpenTestedDevices(const Config& config) {
  LINALGD_ASSIGN_OR_RETURN(const std::vector<std::string> targets, AllowedTargets(config));
  Devices devices;
  OpenTestedCpu(config, targets, devices);
  LogBlas(cpu::SimdTargets().front());
  LINALGD_ASSIGN_OR_RETURN(devices.accelerators, OpenAccelerators(config));
  for (const auto& device : devices.accelerators)
    std::ranges::move(QuickFailures(*device), std::back_inserter(devices.failures));
  return devices;
}

absl::Status PrintSelfTest(const Config& config, std::ostream& out) {
  LINALGD_ASSIGN_OR_RETURN(const std::vector<std::string> targets, AllowedTargets(config));
  DeviceList devices;
  for (const std::string& target : targets)
    devices.push_back(cpu::NewCpuDevice(config.threads, config.SpareBytes(), target));
  LINALGD_ASSIGN_OR_RETURN(DeviceList accelerators, OpenAccelerators(config));
  std::ranges::move(accelerators, std::back_inserter(devices));

  out << "linalgd " LINALGD_VERSION "\n\n";
  for (const auto& device : devices)
    out << "- " << device->traits().name << ": " << device->traits().description << "\n";
  for (const std::string& target : cpu::AbsentSimdTargets())
    out << "- Not run: the " << target << " kernels, which this processor cannot run\n";
  const auto print_row = [&](const auto&... cells) {
    out << absl::StrFormat("| %-10s | %-16s | %-16s | %5s | %8s | %-11s | %s |\n", cells...)
        << std::flush;
  };
  out << "\n";
  print_row("Device", "Operation", "Dtype", "Cases", "Declined", "Check", "Result");
  print_row("---", "---", "---", "---", "---", "---", "---");
  int failures = 0;
  for (const auto& device : devices) {
    const DeviceTraits& traits = device->traits();
    for (const KernelResult& result : SelfTest(*device, /*thorough=*/true).RunAll()) {
      failures += result.failed() ? 1 : 0;
      print_row(traits.name + " " + traits.targets[0], result.op->info.name, Name(result.dtype),
                absl::StrCat(result.cases), absl::StrCat(result.declined),
                result.op->reference.exact ? "bit for bit" : "error bound",
                result.failed()     ? "FAILED: " + result.failure
                : result.cases == 0 ? "not run"
                                    : "ok");
    }
  }
  if (failures == 0) {
    out << "\nEvery kernel passed.\n";
    return absl::OkStatus();
  }
  out << "\nKernels that failed: " << failures << ".\n";
  return Fail(Reason::kInternal, "the self-test failed");
}

}  // namespace linalgd
