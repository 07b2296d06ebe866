// What the server and the Ascend kernel library agree on. It is C++17 with no dependency, because
// Huawei's compiler builds the library.
//
// A launch covers a table of items in device memory. An item is made of int64 fields, of which the
// first counts its units: the pieces of independent work that the cores take in turn. Pitches and
// strides count elements, and the elements are float32 unless an item says otherwise.
#pragma once

#include <cstdint>

namespace linalgd::ascend {

// Raise it with any change to this file.
constexpr int32_t kKernelAbiVersion = 3;

// X(name), for a kernel whose items are name##Item.
#define LINALGD_KERNELS(X) \
  X(Copy)                  \
  X(Factor)                \
  X(Map)                   \
  X(Merge)                 \
  X(Mirror)                \
  X(Panel)                 \
  X(Product)               \
  X(Scan)                  \
  X(Search)                \
  X(Squares)               \
  X(Sum)                   \
  X(Transpose)

// The longest distance between two rows of one transfer, on a vector core and into a cube core.
constexpr int64_t kMaxPitch = int64_t{1} << 29;
constexpr int64_t kMaxCubePitch = 65535;

// --- Changes of layout.

// Element i of line j is element j * (linear + quadratic * j) / 2 + i from `address`.
struct Lines {
  int64_t address;
  int64_t linear;
  int64_t quadratic;
};

// Copies elements j + lowest to j + highest of each line j, as far as they exist. Without a source
// address it writes zeros. Each line is the same number of units, of kCopyBytes.
constexpr int64_t kCopyBytes = 16 << 10;
struct CopyItem {
  int64_t units;
  Lines from;
  Lines to;
  int64_t lines;
  int64_t length;
  int64_t lowest;
  int64_t highest;
  int64_t element_bytes;
};

// A unit is a block of the source.
constexpr int kBlockLines = 32;
constexpr int kBlockLength = 256;
struct TransposeItem {
  int64_t units;
  Lines from;
  Lines to;
  int64_t lines;
  int64_t length;
};

// Makes the symmetric matrix of which `from` is one triangle, and reads nothing else. The two may
// be the same. Each kBlockLines lines have one more unit than a transpose, for the diagonal.
struct MirrorItem {
  int64_t units;
  Lines from;
  Lines to;
  int64_t n;
  int64_t from_diagonal;  // The lines start at the diagonal. Otherwise they end there.
};

// --- Matrices.

// c = op(a) op(b), or c += that, on the cube cores. op(a) is [m,k] and op(b) is [k,n]. A unit is
// a tile of c, of kProductRows by `tile_columns`.
constexpr int kProductRows = 128;
constexpr int kProductColumns = 256;
constexpr int kFragment = 16;  // The side of the square that a cube core makes at once.
struct Operand {
  int64_t address;
  int64_t pitch;
  int64_t transposed;
};
struct ProductItem {
  int64_t units;
  Operand a;
  Operand b;
  Operand c;
  int64_t m;
  int64_t k;
  int64_t n;
  int64_t accumulate;
  int64_t lower;  // Leaves out the tiles that lie wholly above the diagonal.
  int64_t tile_columns;
};

// Solves one diagonal block of a triangle, in place, for the right-hand sides in the rows of x.
// Row j of `block` is column j of the triangle. A unit is `group` right-hand sides.
constexpr int kMaxPanel = 256;
constexpr int kMaxGroup = 16;
struct PanelItem {
  int64_t units;
  int64_t block;
  int64_t block_pitch;
  int64_t size;
  int64_t forward;
  int64_t unit_diagonal;
  int64_t x;
  int64_t x_pitch;
  int64_t count;
  int64_t negated;     // If not 0, it gets -x, with a pitch of `size`.
  int64_t zero_pivot;  // If not 0, an int64 that gets the block's first such row, or -1.
  int64_t group;
};

// Turns a symmetric block into its Cholesky factor, mirrored. It is one unit.
constexpr int kMaxFactor = kProductRows;
struct FactorItem {
  int64_t units;
  int64_t block;
  int64_t pitch;
  int64_t size;
  int64_t bad_pivot;  // An int64 that gets the block's first such column, or -1.
};

// --- Reductions and searches. x is [outer, length, inner].

// A unit is one sum.
struct SumItem {
  int64_t units;
  int64_t x;
  int64_t result;
  int64_t length;
  int64_t inner;
};

// A unit is kLongRows or kShortRows rows if `inner` is 1, and otherwise kColumns columns.
constexpr int kLongRows = 16;
constexpr int kShortRows = 128;
constexpr int kMaxShortRow = 128;
constexpr int kColumns = 64;
enum SearchType : uint8_t {
  kSearchFloat16,
  kSearchBfloat16,
  kSearchInt16,
  kSearchUint16,
  kSearchFloat32,
  kSearchInt32,
  kSearchUint32
};
struct SearchItem {
  int64_t units;
  int64_t x;
  int64_t indices;
  int64_t values;  // May be 0.
  int64_t outer;
  int64_t length;
  int64_t inner;
  int64_t type;
  int64_t greatest;
  int64_t index_bytes;
  // If not 0, x holds the extremes of parts of this length, and these int64 their places there.
  int64_t part_length;
  int64_t part_indices;
};

// Each vector's squared length. A unit is kScoredPoints vectors.
constexpr int kScoredPoints = 32;
struct SquaresItem {
  int64_t units;
  int64_t vectors;
  int64_t count;
  int64_t d;
  int64_t squares;
};

// Lists of k points, best first: by least squared distance, or else by greatest inner product.
constexpr int kMaxNeighbours = 1024;
struct Neighbours {
  int64_t indices;
  int64_t scores;
  int64_t k;
  int64_t distances;
};

// A unit is one query and one slice of the points, and gives one list. The last slice takes the
// points that are left over.
constexpr int64_t kMaxBoundedDimensions = 1 << 14;
struct ScanItem {
  int64_t units;
  int64_t queries;
  int64_t points;
  int64_t point_count;
  int64_t d;
  int64_t slices;
  int64_t slice_points;
  Neighbours found;
  // If not 0, each query's products with all the points, and the points' squared lengths.
  int64_t products;
  int64_t squares;
};

// A unit is one query, whose lists become one.
struct MergeItem {
  int64_t units;
  int64_t slices;
  Neighbours lists;
  Neighbours found;
};

// --- Element by element.

enum MapAction : uint8_t {
  kMapAdd,
  kMapSubtract,
  kMapMultiply,
  kMapDivide,
  kMapDivideByReciprocal,
  kMapMinimum,
  kMapMaximum,
  kMapAbs,
  kMapNegative,
  kMapSqrt,
  kMapLog,
  kMapExp,
  kMapToFloat16,
  kMapToFloat32,
  kMapToInt32,
  // The scalar pipe makes the results of the rest.
  kMapCopy,
  kMapSelect,
  kMapSelectOrZero,
  kMapMagic,
  kMapMagicShift,
  kMapCountOnes,
  kMapCountZeros,
  kMapLeadingZeros,
  kMapSignRun,
  kMapFirstOne,
  kMapFirstZero
};
enum MapType : uint8_t { kMapFloat16, kMapFloat32, kMapInt16, kMapInt32 };
enum MapRounding : uint8_t { kMapEven, kMapAway, kMapFloor, kMapCeil, kMapTrunc, kMapOdd };

// A strided loop. A unit is a run of its last axis.
constexpr int kMaxRun = 2048;
constexpr int kMapAxes = 8;
constexpr int kMapSources = 3;
struct MapPart {
  int64_t element_bytes;  // 0 for a source that is absent.
  int64_t address;
  int64_t strides[kMapAxes];
};
struct MapItem {
  int64_t units;
  int64_t action;
  int64_t type;  // Of the first source, where its values matter.
  int64_t rounding;
  // For kMapMagic: each unit's first divisor that is out of range, as two int64: its position in
  // the run, or -1, and its value.
  int64_t bad_divisors;
  int64_t sizes[kMapAxes];
  MapPart result;
  MapPart sources[kMapSources];
};

// Queues a kernel on `stream` and returns. A refusal shows only in aclrtGetLastError.
using Launcher = void(uint32_t blocks, void* stream, int64_t* items, int32_t count);

}  // namespace linalgd::ascend

extern "C" {

int32_t linalgd_kernel_abi_version();

#define LINALGD_DECLARE_LAUNCHER(name) linalgd::ascend::Launcher linalgd_launch_##name;
LINALGD_KERNELS(LINALGD_DECLARE_LAUNCHER)
#undef LINALGD_DECLARE_LAUNCHER
}
