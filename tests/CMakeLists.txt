find_package(GTest CONFIG REQUIRED)

add_subdirectory(ascend)

add_library(linalgd_test_support STATIC support/deferring_device.cc support/triangles.cc)
target_link_libraries(linalgd_test_support PUBLIC linalgd_cpu)

function(linalgd_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE linalgd_test_support GTest::gtest_main)
  # Optimising test code takes longer than running it.
  target_compile_options(${name} PRIVATE -Og)
  linalgd_precompile(${name} <gtest/gtest.h>)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# The old kind of run path also serves dlopen from inside a sanitizer's library.
function(linalgd_use_standin name)
  target_link_libraries(${name} PRIVATE linalgd_ascend acl_standin)
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  add_dependencies(${name} ascend_sim)
endfunction()

linalgd_test(engine_test
  ascend/backend_test.cc ascend/model_test.cc engine/devices_test.cc engine/harness.cc
  engine/host_limits_test.cc engine/jobs_test.cc engine/queue_test.cc ../server/host_limits.cc)
target_link_libraries(engine_test PRIVATE linalgd_engine GTest::gmock)
linalgd_use_standin(engine_test)
set_source_files_properties(ascend/model_test.cc PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/ascend/model
  COMPILE_DEFINITIONS "__CPU_SIM;PTO_NPU_ARCH_A2A3" SKIP_PRECOMPILE_HEADERS ON)

linalgd_test(ops_test
  ops/arg_extreme_test.cc ops/backend.cc ops/bits_test.cc ops/cast_test.cc ops/catalog_test.cc
  ops/elements_test.cc ops/elementwise_test.cc ops/matrix_test.cc ops/movement_test.cc
  ops/nearest_test.cc ops/solve_test.cc)
target_link_libraries(ops_test PRIVATE linalgd_highway)
linalgd_use_standin(ops_test)
if(LINALGD_SANITIZE MATCHES "address")
  # The two chips share these kernels' code and addresses.
  set_tests_properties(ops_test PROPERTIES ENVIRONMENT
    "GTEST_FILTER=-Catalog*A5:Cast*A5:Matrix*A5:Movement*A5:Nearest*A5")
elseif(LINALGD_SANITIZE STREQUAL "thread")
  # The other cases run on one thread, and engine_test covers the Ascend streams.
  set_tests_properties(ops_test PROPERTIES ENVIRONMENT "GTEST_FILTER=*Threads*-*Ascend*:*SCALAR")
  # These sweeps take minutes here, with one job at a time. The other fault tests have several.
  set_tests_properties(engine_test PROPERTIES ENVIRONMENT "GTEST_FILTER=-*EveryFlag*:FaultTest.*")
endif()

if(LINALGD_GRPC)
  linalgd_test(sdk_test e2e/sdk_repair_test.cc e2e/sdk_test.cc support/server_process.cc)
  target_link_libraries(sdk_test PRIVATE linalgd_sdk)
  target_compile_definitions(sdk_test PRIVATE LINALGD_BINARY="$<TARGET_FILE:linalgd>")
  add_dependencies(sdk_test linalgd)

  add_library(fuzz_targets STATIC fuzz/readers.cc fuzz/requests.cc)
  target_link_libraries(fuzz_targets PRIVATE linalgd_handlers linalgd_text)
  target_compile_options(fuzz_targets PRIVATE -Og)
  add_executable(quick_fuzz fuzz/quick_fuzz.cc)
  target_link_libraries(quick_fuzz PRIVATE fuzz_targets)
  target_compile_definitions(quick_fuzz PRIVATE
    LINALGD_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/findings")
  add_test(NAME quick_fuzz COMMAND quick_fuzz)
  # Only scripts/fuzz builds it, with clang.
  add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cc)
  target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)

  add_subdirectory(bench/native)
endif()
