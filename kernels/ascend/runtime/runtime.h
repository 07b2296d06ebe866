// The loaded ACL runtime and kernel library. Thread-safe. Libraries stay loaded for good, since the
// runtime keeps threads of its own.
#pragma once

#include <memory>
#include <string>

#include "core/status.h"
#include "kernels/ascend/runtime/acl.h"
#include "kernels/ascend/runtime/kernel_abi.h"

namespace linalgd::ascend {

// ACL is initialised while one lives. Do not let it live until static destructors run.
class Runtime : public AclFunctions {
 public:
  // Fails, naming what is missing, if there is no usable runtime.
  static absl::StatusOr<std::shared_ptr<Runtime>> Load();
  ~Runtime();

  // OK for 0; OUT_OF_MEMORY or DEVICE_LOST, with the runtime's own words, for the rest.
  absl::Status Check(const char* call, AclError error) const;

 private:
  Runtime() = default;

  bool initialized_ = false;
};

struct KernelLibrary {
  // The one that suits a chip, such as "Ascend910B4".
  static absl::StatusOr<KernelLibrary> Load(const std::string& chip);

#define LINALGD_DECLARE_LAUNCHER(name) \
  Launcher* name = nullptr;            \
  static auto For(const name##Item&) { return &KernelLibrary::name; }
  LINALGD_KERNELS(LINALGD_DECLARE_LAUNCHER)
#undef LINALGD_DECLARE_LAUNCHER
};

}  // namespace linalgd::ascend
