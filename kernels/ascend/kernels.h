// The host sides of the Ascend kernels: each builds a table of items and queues one launch.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/device.h"
#include "kernels/ops/op.h"

namespace linalgd::ascend {

class AscendStream;

struct Kernel {
  std::string_view op;
  bool (*supports)(const Attributes& attributes, InputSpecs inputs);
  // A failure here, for want of memory, is every item's. The stream keeps all others itself.
  absl::Status (*enqueue)(Launch& launch, AscendStream& stream);
};

const Kernel* FindKernel(std::string_view op);  // Null if there is none.

bool CanSolve(const Attributes& attributes, InputSpecs inputs);
absl::Status SolveTriangular(Launch& launch, AscendStream& stream);
absl::Status ChoSolve(Launch& launch, AscendStream& stream);

bool CanSearch(const Attributes& attributes, InputSpecs inputs);
absl::Status ArgMin(Launch& launch, AscendStream& stream);
absl::Status ArgMax(Launch& launch, AscendStream& stream);

bool CanMove(const Attributes& attributes, InputSpecs inputs);
absl::Status Move(Launch& launch, AscendStream& stream);
absl::Status MaskedFill(Launch& launch, AscendStream& stream);

bool CanCombine(const Attributes& attributes, InputSpecs inputs);
bool CanDivide(const Attributes& attributes, InputSpecs inputs);
absl::Status Elementwise(Launch& launch, AscendStream& stream);

bool CanCast(const Attributes& attributes, InputSpecs inputs);
absl::Status CastEach(Launch& launch, AscendStream& stream);

bool CanSum(const Attributes& attributes, InputSpecs inputs);
absl::Status Sum(Launch& launch, AscendStream& stream);

bool CanFindNearest(const Attributes& attributes, InputSpecs inputs);
absl::Status Nearest(Launch& launch, AscendStream& stream);

inline int64_t AddressOf(const View& view) { return reinterpret_cast<int64_t>(view.data); }

}  // namespace linalgd::ascend
