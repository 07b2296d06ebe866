add_library(linalgd_ops STATIC
  ops/arg_extreme.cc ops/bits.cc ops/cast.cc ops/catalog.cc ops/elementwise.cc ops/fills.cc
  ops/interleave.cc ops/matrix.cc ops/nearest.cc ops/op.cc ops/shaping.cc ops/solve.cc ops/sum.cc
  ops/walk.cc
  ops/proofs/arg_extreme.cc ops/proofs/bits.cc ops/proofs/cast.cc ops/proofs/cast_definition.cc
  ops/proofs/elementwise.cc ops/proofs/matrix.cc ops/proofs/movement.cc ops/proofs/nearest.cc
  ops/proofs/numbers.cc ops/proofs/solve.cc ops/proofs/sum.cc)
target_link_libraries(linalgd_ops PUBLIC linalgd_core PRIVATE absl::int128)
linalgd_precompile(linalgd_ops)

# Highway compiles each kernel once for every target, so keep only those that differ in speed. All
# have fixed-size vectors, which the kernels rely on.
add_library(linalgd_highway INTERFACE)
target_link_libraries(linalgd_highway INTERFACE hwy::hwy)
set(simd_targets "HWY_SCALAR|HWY_EMU128|HWY_AVX2|HWY_NEON")
if(NOT LINALGD_SANITIZE)  # Sanitizers get the narrowest target and a wide one, to save time.
  string(APPEND simd_targets "|HWY_SSE4|HWY_AVX3")
endif()
target_compile_definitions(linalgd_highway INTERFACE "HWY_DISABLED_TARGETS=(~(${simd_targets}))")

add_library(linalgd_cpu STATIC
  cpu/arg_extreme.cc cpu/arithmetic.cc cpu/bits.cc cpu/blas.cc cpu/blocks.cc cpu/cast.cc
  cpu/cholesky.cc cpu/converter.cc cpu/cpu_device.cc cpu/elementwise.cc cpu/extreme_scan.cc cpu/matmul.cc
  cpu/movement.cc cpu/nearest.cc cpu/neighbour_scan.cc cpu/rounding.cc cpu/shuffles.cc cpu/solve.cc
  cpu/spare_blocks.cc cpu/substitution.cc cpu/sum.cc cpu/thread_pool.cc cpu/transpose.cc
  cpu/widening.cc)
target_link_libraries(linalgd_cpu
  PUBLIC linalgd_ops PRIVATE linalgd_highway PkgConfig::openblas Threads::Threads)
# These have plain loops where Highway 1.0 lacks an operation.
set_source_files_properties(cpu/arithmetic.cc cpu/shuffles.cc cpu/sum.cc cpu/widening.cc
  PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
# Kernels read floats as integers of the same width.
target_compile_options(linalgd_cpu PRIVATE -fno-strict-aliasing)
linalgd_precompile(linalgd_cpu)

add_library(linalgd_common STATIC common/memory_pool.cc)
target_link_libraries(linalgd_common PUBLIC linalgd_core)

add_subdirectory(ascend)
