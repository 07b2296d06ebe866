// Runs the elementwise operations' walks through their vector loops.

#include "kernels/ops/elementwise.h"

#include <array>
#include <cstring>

#include "kernels/cpu/arithmetic.h"
#include "kernels/cpu/blocks.h"
#include "kernels/cpu/converter.h"

namespace linalgd::cpu {
namespace {

// Computes in float32 for the 16-bit floats. It has over twice their bits, so rounding its result
// again gives the correctly rounded one.
class Arithmetic {
 public:
  explicit Arithmetic(DType dtype)
      : dtype_(dtype),
        working_(IsFloat(dtype) && ElementBytes(dtype) == 2 ? DType::kFloat32 : dtype),
        widen_({dtype, working_}),
        narrow_({working_, dtype}) {}

  DType working() const { return working_; }

  void Run(BinaryLoop loop, const std::byte* a, const std::byte* b, std::byte* to,
           int64_t count) const {
    if (working_ == dtype_) return loop(a, b, to, count);
    // Short, so that the processor overlaps one piece's loads with the last one's arithmetic.
    constexpr int64_t kPiece = 256;
    alignas(64) std::array<std::array<std::byte, kPiece * sizeof(float)>, 2> wide;
    for (int64_t i = 0; i < count; i += kPiece) {
      const int64_t size = std::min(kPiece, count - i);
      widen_(a + 2 * i, wide[0].data(), size);
      widen_(b + 2 * i, wide[1].data(), size);
      loop(wide[0].data(), wide[1].data(), wide[0].data(), size);
      narrow_(wide[0].data(), to + 2 * i, size);
    }
  }

 private:
  const DType dtype_;
  const DType working_;
  const Converter widen_;
  const Converter narrow_;
};

// Looks at each element of b that the walk uses, once.
absl::Status CheckDivisors(const Walk& walk, const View& b) {
  Shape shape = walk.shape;
  const Shape& strides = walk.from[1].strides;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = strides[axis] == 0 ? 1 : shape[axis];
  // They are rows from the start of b: all of it, or with pair only the front of each row.
  const int64_t total = Walk{shape}.elements();
  const int64_t size = b.spec->elements();
  const int64_t pitch = total == size ? size : b.spec->shape.back();
  const int64_t length = total / (size / pitch);
  return WithWidth(ElementBytes(b.spec->dtype), [&]<typename T>(T) {
    for (const T* row = b.as<T>(); row < b.as<T>() + size; row += pitch) {
      const T* zero = std::find(row, row + length, T{0});
      if (zero != row + length) return ZeroDivisorAt(zero - b.as<T>());
    }
    return absl::OkStatus();
  });
}

void MultiplyByReciprocal(const Walk& walk, const LaunchItem& item, const Arithmetic& arithmetic,
                          ThreadPool& pool) {
  const DType dtype = item.inputs[0].spec->dtype;
  uint64_t code = FormatOf(dtype).largest;
  const int64_t block = kBlockBytes / ElementBytes(dtype);
  alignas(64) std::array<std::byte, kBlockBytes> largest;
  StridedArray(reinterpret_cast<std::byte*>(&code), ElementBytes(dtype), {block}, {0})
      .Gather(0, block, largest.data());
  const BinaryLoop invert = ReciprocalLoop(arithmetic.working());
  const BinaryLoop multiply = LoopFor(Operator::kMultiply, arithmetic.working());
  MapWalk(walk, item, pool, [&](const std::byte* const* from, std::byte* to, int64_t count) {
    arithmetic.Run(invert, largest.data(), from[1], to, count);
    arithmetic.Run(multiply, from[0], to, to, count);
  });
}

void ApplyFunction(Launch& launch, ThreadPool& pool, BinaryLoop (*find_loop)(DType)) {
  const DType dtype = launch.items.front().inputs[0].spec->dtype;
  const Arithmetic arithmetic(dtype);
  const BinaryLoop loop = find_loop(arithmetic.working());
  const int width = ElementBytes(dtype);
  for (const LaunchItem& item : launch.items) {
    ForEachRange(pool, item.inputs[0].spec->elements(), width, [&](int64_t first, int64_t count) {
      const std::byte* x = item.inputs[0].data + first * width;
      arithmetic.Run(loop, x, x, item.outputs[0].data + first * width, count);
    });
  }
}

}  // namespace

void Elementwise(Launch& launch, ThreadPool& pool) {
  const Operator op = OperatorOf(launch.op);
  const DType dtype = launch.items.front().inputs[0].spec->dtype;
  const Arithmetic arithmetic(dtype);
  for (LaunchItem& item : launch.items) {
    for (const Walk& walk : WalksOf(launch, item)) {
      if (walk.from.size() == 1) {
        CopyWalk(walk, item, pool);
        continue;
      }
      if (UsesReciprocal(*launch.attributes)) {
        MultiplyByReciprocal(walk, item, arithmetic, pool);
        continue;
      }
      BinaryLoop loop = LoopFor(op, arithmetic.working());
      if (op == Operator::kDivide && !IsFloat(dtype)) {
        item.fault = CheckDivisors(walk, item.inputs[1]);
        if (!item.fault.ok()) break;
        if (item.inputs[1].spec->elements() == 1) loop = ScalarDivisionLoop(dtype);
      }
      MapWalk(walk, item, pool, [&](const std::byte* const* from, std::byte* to, int64_t count) {
        arithmetic.Run(loop, from[0], from[1], to, count);
      });
    }
  }
}

void Log(Launch& launch, ThreadPool& pool) { ApplyFunction(launch, pool, LogLoop); }
void Sqrt(Launch& launch, ThreadPool& pool) { ApplyFunction(launch, pool, SqrtLoop); }

}  // namespace linalgd::cpu
