// Runs the elementwise operations' strided loops through their inner loops.

#include "kernels/ops/elementwise/binary.h"

#include <array>
#include <cstring>

#include "kernels/cpu/cast/converter.h"
#include "kernels/cpu/elementwise/loops.h"
#include "kernels/cpu/movement/strided_loops.h"

namespace linalgd::cpu {
namespace {

// Computes in float32 for the 16-bit floats. It has over twice their bits, so rounding its result
// again gives the correctly rounded one.
class Arithmetic {
 public:
  Arithmetic(DType dtype, DType result)
      : dtype_(dtype),
        result_(result),
        working_(IsFloat(dtype) && ElementBytes(dtype) == 2 ? DType::kFloat32 : dtype),
        widen_({dtype, working_}),
        narrow_({working_, dtype}) {}

  DType working() const { return working_; }

  void Run(InnerLoop loop, const std::byte* a, const std::byte* b, std::byte* to,
           int64_t count) const {
    if (working_ == dtype_) return loop(a, b, to, count);
    // Short, so that the processor overlaps one piece's loads with the last one's arithmetic.
    constexpr int64_t kPiece = 256;
    alignas(64) std::array<std::array<std::byte, kPiece * sizeof(float)>, 2> wide;
    for (int64_t i = 0; i < count; i += kPiece) {
      const int64_t size = std::min(kPiece, count - i);
      widen_(a + 2 * i, wide[0].data(), size);
      if (b != a) widen_(b + 2 * i, wide[1].data(), size);
      const bool flags = result_ == DType::kBool;
      loop(wide[0].data(), wide[b != a ? 1 : 0].data(), flags ? to + i : wide[0].data(), size);
      if (!flags) narrow_(wide[0].data(), to + 2 * i, size);
    }
  }

 private:
  const DType dtype_;
  const DType result_;
  const DType working_;
  const Converter widen_;
  const Converter narrow_;
};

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
