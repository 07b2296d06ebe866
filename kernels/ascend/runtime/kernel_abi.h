// What the server and the Ascend kernel library agree on. It is C++17 with no dependency, because
// Huawei's compiler builds the library.
//
// A launcher queues one kernel on `stream` and returns. Whether the launch was refused shows only
// in aclrtGetLastError. A launch covers a table of items in device memory, one for each job.
#pragma once

#include <cstdint>

namespace linalgd::ascend {

// Raise it with any change to this file.
constexpr int32_t kKernelAbiVersion = 2;

// Each item is this many int64 fields, indexed by its kernel's enum; a map's has kMapFields.
constexpr int kItemFields = 8;

// a, b and x are device addresses. Element i of line j is at a[j * (linear + quadratic * j) / 2 +
// i].
enum SolveField : uint8_t {
  kSolveA,
  kSolveB,
  kSolveX,
  kSolveColumns,
  kSolveLinear,
  kSolveQuadratic,
  kSolveLinesAreRows
};

// x is [outer, length, inner]. `values` may be 0.
enum SearchField : uint8_t { kSearchX, kSearchIndices, kSearchValues, kSearchOuter, kSearchInner };

enum SearchKind : uint8_t { kSearchSigned, kSearchUnsigned, kSearchFloat };

// x is [outer, length, inner].
enum SumField : uint8_t { kSumX, kSumResult, kSumOuter, kSumLength, kSumInner };

enum NearestField : uint8_t {
  kNearestQueries,
  kNearestPoints,
  kNearestIndices,
  kNearestScores,
  kNearestQueryCount,
  kNearestPointCount
};
constexpr int kMaxNeighbours = 1024;

// A map's item is a strided loop over kMapAxes axes, with a part for the result and then for each
// source. A source that is absent has width 0. Strides count elements.
constexpr int kMapAxes = 8;
constexpr int kMapParts = 4;
enum MapPartField : uint8_t {
  kMapWidth,
  kMapAddress,
  kMapStrides,
  kMapPartFields = kMapStrides + kMapAxes
};
enum MapField : uint8_t {
  kMapAction,
  kMapType,      // Of the first source, where its values matter.
  kMapRounding,  // To int32: nearest-even, nearest-away, floor, ceil or trunc.
  kMapRows,      // The product of all the sizes but the last.
  kMapSizes,
  kMapFirstPart = kMapSizes + kMapAxes,
  kMapFields = kMapFirstPart + kMapParts * kMapPartFields
};
enum MapAction : uint8_t {
  kMapAdd,
  kMapSubtract,
  kMapMultiply,
  kMapDivide,
  kMapMinimum,
  kMapMaximum,
  kMapCopy,
  kMapSelect,
  kMapSelectOrZero,
  kMapToFloat16,
  kMapToFloat32,
  kMapToInt32
};
enum MapType : uint8_t { kMapFloat16, kMapFloat32, kMapInt16, kMapInt32 };
// The most elements that a core maps or sums at once.
constexpr int kMaxRun = 2048;

// The longest distance between two rows that one load or store can span, in 4-byte elements.
constexpr int64_t kMaxPitch = int64_t{1} << 29;

}  // namespace linalgd::ascend

extern "C" {

int32_t linalgd_kernel_abi_version();

// zero_pivots[item] becomes the first row with a zero pivot, or -1. Columns number under kMaxPitch.
void linalgd_launch_solve(uint32_t blocks, void* stream, int64_t* items, int32_t count,
                          int32_t* zero_pivots, int64_t n, int32_t forward, int32_t unit_diagonal);

// Elements have 2 or 4 bytes. For a float, `infinity` is the top 16 bits of +inf. `direction` is 1
// for the least and -1 for the greatest.
void linalgd_launch_search(uint32_t blocks, void* stream, int64_t* items, int32_t count,
                           int64_t length, int32_t element_bytes, int32_t kind, int32_t infinity,
                           int32_t direction, int32_t index_bytes);

void linalgd_launch_map(uint32_t blocks, void* stream, int64_t* items, int32_t count);

void linalgd_launch_sum(uint32_t blocks, void* stream, int64_t* items, int32_t count);

// By squared distance if `distances`, else by inner product.
void linalgd_launch_nearest(uint32_t blocks, void* stream, int64_t* items, int32_t count, int64_t d,
                            int64_t k, int32_t distances);
}
