add_library(linalgd_ops STATIC
  ops/bits/bits.cc ops/cast/cast.cc ops/cast/neighbours.cc ops/catalog.cc ops/elementwise/binary.cc
  ops/elementwise/functions.cc ops/elementwise/predicates.cc ops/factor/cholesky.cc
  ops/factor/cholesky_changes.cc ops/factor/lapack.cc ops/factor/lu.cc ops/factor/orthogonal.cc
  ops/movement/diagonal.cc ops/movement/fills.cc ops/movement/gathering.cc
  ops/movement/interleave.cc ops/movement/movement.cc ops/movement/shaping.cc ops/op.cc
  ops/product/matmul.cc ops/reduce/sum.cc ops/search/arg_extreme.cc ops/search/cdist.cc
  ops/search/nearest.cc ops/solve/solve.cc ops/solve/triangle.cc ops/stack.cc ops/strided_loop.cc
  ops/values.cc ops/wide_matrix.cc)
target_link_libraries(linalgd_ops PUBLIC linalgd_core PRIVATE absl::int128)
linalgd_precompile(linalgd_ops base)

# Highway compiles each kernel once for every target, so keep only those that differ in speed. All
# have fixed-size vectors, which the kernels rely on.
add_library(linalgd_highway INTERFACE)
target_link_libraries(linalgd_highway INTERFACE hwy::hwy)
list(JOIN LINALGD_SIMD_TARGETS "|HWY_" simd_targets)
set(simd_targets "HWY_SCALAR|HWY_EMU128|HWY_${simd_targets}")
target_compile_definitions(linalgd_highway INTERFACE "HWY_DISABLED_TARGETS=(~(${simd_targets}))")

add_library(linalgd_cpu STATIC
  cpu/bits/bits.cc cpu/cast/cast.cc cpu/cast/converter.cc cpu/cast/rounding.cc cpu/cast/widening.cc
  cpu/cpu_device.cc cpu/elementwise/elementwise.cc cpu/elementwise/fused.cc
  cpu/elementwise/loops.cc cpu/factor/cholesky.cc
  cpu/factor/cholesky_changes.cc cpu/factor/cholesky_panels.cc cpu/factor/lapack.cc
  cpu/factor/lu.cc cpu/factor/orthogonal.cc cpu/movement/gathering.cc cpu/movement/movement.cc cpu/movement/shuffles.cc
  cpu/movement/strided_loops.cc cpu/movement/transpose.cc cpu/product/matmul.cc cpu/reduce/sum.cc
  cpu/runtime/blas.cc cpu/runtime/executor.cc cpu/runtime/spare_blocks.cc cpu/runtime/targets.cc
  cpu/runtime/thread_pool.cc cpu/search/arg_extreme.cc cpu/search/arg_extreme_scan.cc
  cpu/search/cdist.cc cpu/search/nearest.cc cpu/search/nearest_scan.cc cpu/search/top_k.cc
  cpu/solve/solve.cc cpu/solve/substitution_float32.cc cpu/solve/substitution_float64.cc
  cpu/solve/tiled.cc  cpu/stacks/lanes.cc cpu/stacks/problems.cc)
target_link_libraries(linalgd_cpu
  PUBLIC linalgd_ops PRIVATE linalgd_highway PkgConfig::openblas Threads::Threads ${CMAKE_DL_LIBS})
# These have plain loops where Highway 1.0 lacks an operation. After a precompiled header, GCC would
# forget the option at Highway's first pragma, and leave them scalar.
set_source_files_properties(cpu/cast/widening.cc cpu/elementwise/loops.cc cpu/movement/shuffles.cc
  cpu/factor/cholesky_changes.cc cpu/product/matmul.cc cpu/reduce/sum.cc cpu/search/cdist.cc
  cpu/search/nearest_scan.cc PROPERTIES
  COMPILE_OPTIONS -ftree-vectorize SKIP_PRECOMPILE_HEADERS ON)
# Kernels read floats as integers of the same width.
target_compile_options(linalgd_cpu PRIVATE -fno-strict-aliasing)
linalgd_precompile(linalgd_cpu base)

# These files use the same names in their unnamed namespaces, so a unity build leaves them apart.
set_target_properties(linalgd_ops linalgd_cpu PROPERTIES UNITY_BUILD OFF)

add_library(linalgd_common STATIC common/memory_pool.cc)
target_link_libraries(linalgd_common PUBLIC linalgd_core)

add_subdirectory(ascend)
