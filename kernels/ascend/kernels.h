// The host sides of the Ascend kernels: each builds tables of items and queues their launches.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/ascend/runtime/ascend_stream.h"
#include "kernels/device.h"
#include "kernels/ops/cast/cast.h"
#include "kernels/ops/op.h"

namespace linalgd::ascend {

struct Kernel {
  std::string_view op;
  bool (*supports)(const Attributes& attributes, InputSpecs inputs);
  // A failure here, for want of memory, is every item's. The stream keeps all others itself.
  absl::Status (*enqueue)(Launch& launch, AscendStream& stream);
  // Roughly the card's memory that one job needs beside its inputs, where that can be much.
  int64_t (*scratch_bytes)(InputSpecs inputs) = nullptr;
};

const Kernel* FindKernel(std::string_view op);  // Null if there is none.

bool CanSolve(const Attributes& attributes, InputSpecs inputs);
int64_t SolveScratch(InputSpecs inputs);
absl::Status SolveTriangular(Launch& launch, AscendStream& stream);
absl::Status ChoSolve(Launch& launch, AscendStream& stream);

bool CanFactor(const Attributes& attributes, InputSpecs inputs);
int64_t CholeskyScratch(InputSpecs inputs);
absl::Status Cholesky(Launch& launch, AscendStream& stream);

bool CanMultiply(const Attributes& attributes, InputSpecs inputs);
absl::Status Matmul(Launch& launch, AscendStream& stream);

bool CanSearch(const Attributes& attributes, InputSpecs inputs);
absl::Status ArgMin(Launch& launch, AscendStream& stream);
absl::Status ArgMax(Launch& launch, AscendStream& stream);

bool CanFindNearest(const Attributes& attributes, InputSpecs inputs);
int64_t NearestScratch(InputSpecs inputs);
absl::Status Nearest(Launch& launch, AscendStream& stream);

bool CanSum(const Attributes& attributes, InputSpecs inputs);
absl::Status Sum(Launch& launch, AscendStream& stream);

bool CanTakeAny(const Attributes& attributes, InputSpecs inputs);
bool CanCombine(const Attributes& attributes, InputSpecs inputs);
bool CanMapFloats(const Attributes& attributes, InputSpecs inputs);
// `action` is for the strided loops that have every input; the others are copies.
absl::Status Map(Launch& launch, AscendStream& stream, MapAction action,
                 Rounding rounding = Rounding::kNearestEven);
absl::Status MaskedFill(Launch& launch, AscendStream& stream);
absl::Status Divide(Launch& launch, AscendStream& stream);
absl::Status FindDivisionMagic(Launch& launch, AscendStream& stream);
absl::Status Diagonal(Launch& launch, AscendStream& stream);

bool CanCast(const Attributes& attributes, InputSpecs inputs);
absl::Status CastEach(Launch& launch, AscendStream& stream);

}  // namespace linalgd::ascend
