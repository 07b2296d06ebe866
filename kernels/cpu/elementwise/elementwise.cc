// Runs the elementwise operations' strided loops through their inner loops.

#include "kernels/ops/elementwise/binary.h"

#include <array>
#include <cstring>

#include "kernels/cpu/elementwise/arithmetic.h"
#include "kernels/cpu/movement/strided_loops.h"

namespace linalgd::cpu {
namespace {

// Looks at each element of b that the strided loop uses, once.
absl::Status CheckDivisors(const StridedLoop& loop, const View& b, const Executor& executor) {
  Shape shape = loop.shape;
  const Shape& strides = loop.from[1].strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = strides[axis] == 0 ? 1 : shape[axis];
  // They are rows from the start of b: all of it, or with pair only the front of each row.
  const int64_t total = StridedLoop{shape}.elements();
  const int64_t size = b.spec->elements();
  const int64_t pitch = total == size ? size : b.spec->shape.back();
  const int64_t length = total / (size / pitch);
  return WithWidth(ElementBytes(b.spec->dtype), [&]<typename T>(T) {
    return executor.CheckEachRange(total, sizeof(T), [&](int64_t first, int64_t count) {
      for (int64_t at = first, run = 0; at < first + count; at += run) {
        run = std::min(length - at % length, first + count - at);
        const T* const start = b.as<T>() + at / length * pitch + at % length;
        const T* const zero = std::find(start, start + run, T{0});
        if (zero != start + run) return ZeroDivisorAt(zero - b.as<T>());
      }
      return absl::OkStatus();
    });
  });
}

void MultiplyByReciprocal(const StridedLoop& loop, const LaunchItem& item,
                          const Arithmetic& arithmetic, const Executor& executor) {
  const DType dtype = item.inputs[0].spec->dtype;
  uint64_t code = FormatOf(dtype).largest;
  const int64_t block = kBlockBytes / ElementBytes(dtype);
  alignas(64) std::array<std::byte, kBlockBytes> largest;
  StridedArray(reinterpret_cast<std::byte*>(&code), ElementBytes(dtype), {block}, {0})
      .Gather(0, block, largest.data());
  const InnerLoop invert = ReciprocalLoop(arithmetic.working());
  const InnerLoop multiply = ElementwiseLoop("multiply", arithmetic.working());
  MapLoop(loop, item, executor, [&](const std::byte* const* from, std::byte* to, int64_t count) {
    arithmetic.Run(invert, largest.data(), from[1], to, count);
    arithmetic.Run(multiply, from[0], to, to, count);
  });
}

absl::Status Elementwise(const Launch& launch, const LaunchItem& item, const Executor& executor) {
  const DType dtype = item.inputs[0].spec->dtype;
  const Arithmetic arithmetic(dtype, item.outputs[0].spec->dtype);
  InnerLoop inner = ElementwiseLoop(launch.op, arithmetic.working());
  for (const StridedLoop& loop : LoopsOf(launch, item)) {
    if (loop.from.size() < item.inputs.size()) {
      CopyLoop(loop, item, executor);
      continue;
    }
    if (UsesReciprocal(*launch.attributes)) {
      MultiplyByReciprocal(loop, item, arithmetic, executor);
      continue;
    }
    if (launch.op == "divide" && !IsFloat(dtype)) {
      LINALGD_RETURN_IF_ERROR(CheckDivisors(loop, item.inputs[1], executor));
      if (item.inputs[1].spec->elements() == 1) inner = ScalarDivisionLoop(dtype);
    }
    MapLoop(loop, item, executor, [&](const std::byte* const* from, std::byte* to, int64_t count) {
      arithmetic.Run(inner, from[0], from[loop.from.size() - 1], to, count);
    });
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<Kernel> ElementwiseKernels() {
  std::vector<Kernel> kernels;
  for (const InnerLoops& row : ElementwiseLoops())
    kernels.push_back({row.op, EachItem<Elementwise>});
  return kernels;
}

}  // namespace linalgd::cpu
