#include "kernels/ascend/runtime/runtime.h"

#include <dlfcn.h>

#include <cstdlib>
#include <vector>

#include "absl/strings/ascii.h"

namespace linalgd::ascend {
namespace {

// Fails with the reason that the first gave.
absl::StatusOr<void*> OpenAny(const std::vector<std::string>& files) {
  std::string reason;
  for (const std::string& file : files) {
    if (void* library = dlopen(file.c_str(), RTLD_NOW)) return library;
    if (reason.empty()) reason = dlerror();
  }
  return Fail(Reason::kDeviceLost, reason);
}

template <typename Function>
absl::Status Bind(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr ? absl::OkStatus() : Fail(Reason::kDeviceLost, dlerror());
}

// The family that the kernels are built for, or null.
const char* FamilyOf(const std::string& chip) {
  if (chip.starts_with("Ascend950") || chip.starts_with("Ascend910_95")) return "a5";
  // A bare "Ascend910B" is the first generation.
  const bool a2 = chip.starts_with("Ascend910B") && absl::ascii_isdigit(chip[10]);
  return a2 || chip.starts_with("Ascend910_93") ? "a2a3" : nullptr;
}

}  // namespace

absl::StatusOr<std::shared_ptr<Runtime>> Runtime::Load() {
  std::vector<std::string> files;
  for (const char* name : {"libacl_rt.so", "libascendcl.so"}) {
    files.emplace_back(name);
    if (const char* home = std::getenv("ASCEND_HOME_PATH"))
      files.push_back(absl::StrCat(home, "/lib64/", name));
  }
  const absl::StatusOr<void*> library = OpenAny(files);
  LINALGD_RETURN_IF_ERROR(InContext(
      library.status(), "cannot load CANN's runtime (install CANN and source its set_env.sh)"));

  std::shared_ptr<Runtime> runtime(new Runtime);
#define LINALGD_BIND(result, name, parameters) \
  LINALGD_RETURN_IF_ERROR(                     \
      InContext(Bind(*library, #name, runtime->name), "CANN is older than 8.5"));
  LINALGD_ACL_FUNCTIONS(LINALGD_BIND)
#undef LINALGD_BIND

  const AclError error = runtime->aclInit(nullptr);
  if (error != kAlreadyInitialized) {
    LINALGD_RETURN_IF_ERROR(
        InContext(runtime->Check("aclInit", error), "the NPU driver is missing or not working"));
  }
  runtime->initialized_ = error == 0;
  return runtime;
}

Runtime::~Runtime() {
  if (initialized_) aclFinalize();
}

absl::Status Runtime::Check(const char* call, AclError error) const {
  if (error == 0) return absl::OkStatus();
  const char* recent = aclGetRecentErrMsg();
  const bool out_of_memory = error == kAllocationFailed || error == kDeviceOutOfMemory;
  return Fail(out_of_memory ? Reason::kOutOfMemory : Reason::kDeviceLost, call, " returned ", error,
              recent != nullptr ? " " + Quoted(recent, 240) : "");
}

absl::StatusOr<KernelLibrary> KernelLibrary::Load(const std::string& chip) {
  const char* family = FamilyOf(chip);
  if (family == nullptr) {
    return Fail(Reason::kDeviceLost, "the chip is ", Quoted(chip),
                "; the kernels are for Ascend 910B, 910C and 950");
  }
  const std::string file = absl::StrCat("liblinalgd_kernels_", family, ".so");
  const absl::StatusOr<void*> library = OpenAny({file});
  LINALGD_RETURN_IF_ERROR(InContext(
      library.status(), "cannot load the kernel library (build it with -DLINALGD_ASCEND=ON)"));
  decltype(&linalgd_kernel_abi_version) version = nullptr;
  LINALGD_RETURN_IF_ERROR(Bind(*library, "linalgd_kernel_abi_version", version));
  if (version() != kKernelAbiVersion) {
    return Fail(Reason::kDeviceLost, file, " has interface version ", version(), "; expected ",
                kKernelAbiVersion, ", so rebuild it");
  }
  KernelLibrary kernels;
#define LINALGD_BIND(name) \
  LINALGD_RETURN_IF_ERROR(Bind(*library, "linalgd_launch_" #name, kernels.name));
  LINALGD_KERNELS(LINALGD_BIND)
#undef LINALGD_BIND
  return kernels;
}

}  // namespace linalgd::ascend
