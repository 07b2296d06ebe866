#include "kernels/ascend/movement/relayout.h"

#include <algorithm>

#include "kernels/ascend/kernels.h"

namespace linalgd::ascend {

CopyItem CopyBand(Lines from, Lines to, int64_t lines, int64_t length, Band band,
                  int64_t element_bytes) {
  const int64_t longest = std::clamp<int64_t>(band.highest - band.lowest + 1, 0, length);
  return {lines * DivideUp(longest * element_bytes, kCopyBytes),
          from,
          to,
          lines,
          length,
          band.lowest,
          band.highest,
          element_bytes};
}

CopyItem CopyFloats(int64_t from, int64_t to, int64_t count) {
  return CopyBand({from}, {to}, 1, count, {0, count});
}

TransposeItem Transpose(Lines from, Lines to, int64_t lines, int64_t length) {
  return {DivideUp(lines, kBlockLines) * DivideUp(length, kBlockLength), from, to, lines, length};
}

MirrorItem Mirror(Lines from, bool from_diagonal, Lines to, int64_t n) {
  const int64_t across = 1 + DivideUp(n - 1, kBlockLength);
  return {DivideUp(n, kBlockLines) * across, from, to, n, from_diagonal};
}

int64_t SquarePitch(int64_t n) { return DivideUp(n, kFragment) * kFragment; }
int64_t SquareBytes(int64_t n) { return 4 * n * SquarePitch(n); }

absl::Status Diagonal(Launch& launch, AscendStream& stream) {
  std::vector<CopyItem> items;
  for (const LaunchItem& item : launch.items) {
    const TensorSpec& x = *item.inputs[0].spec;
    const int64_t n = item.outputs[0].spec->elements();
    const int64_t address = AddressOf(item.inputs[0]);
    const Lines from =
        x.rank() == 2
            ? Rows(address, x.shape[1])
            : LinesOf(address,
                      {TriangleAttributes(Get<bool>(*launch.attributes, "lower"), false), x, n});
    items.push_back(
        CopyBand(from, {AddressOf(item.outputs[0])}, n, n, {0, 0}, ElementBytes(x.dtype)));
  }
  Program program;
  program.Add(items);
  return stream.Run(program);
}

}  // namespace linalgd::ascend
