find_package(GTest CONFIG REQUIRED)

add_subdirectory(ascend)

add_library(linalgd_test_support STATIC support/deferring_device.cc support/triangles.cc)
target_link_libraries(linalgd_test_support PUBLIC linalgd_cpu)
target_compile_options(linalgd_test_support PRIVATE -Og)
linalgd_precompile(linalgd_test_support base)

function(linalgd_test name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE linalgd_test_support GTest::gtest_main)
  # Optimising test code takes longer than running it, and UBSan is for the product.
  target_compile_options(${name} PRIVATE -Og -fno-sanitize=undefined)
  linalgd_precompile(${name} gtest GTest::gtest)
  # In shards, so that the longest program does not leave the other cores idle.
  foreach(shard RANGE 2)
    add_test(NAME ${name}_${shard} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name}_${shard} PROPERTIES ENVIRONMENT_MODIFICATION
      "GTEST_TOTAL_SHARDS=set:3;GTEST_SHARD_INDEX=set:${shard}")
  endforeach()
endfunction()

function(linalgd_test_environment name variable)
  foreach(shard RANGE 2)
    set_property(TEST ${name}_${shard} APPEND PROPERTY ENVIRONMENT "${variable}")
  endforeach()
endfunction()

# The old kind of run path also serves dlopen from inside a sanitizer's library.
function(linalgd_use_standin name)
  target_link_libraries(${name} PRIVATE linalgd_ascend acl_standin)
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  add_dependencies(${name} ascend_sim)
endfunction()

linalgd_test(engine_test
  ascend/backend_test.cc ascend/counters_test.cc ascend/launches_test.cc ascend/model_test.cc
  engine/append_test.cc engine/audit_test.cc engine/budget_test.cc engine/copies_test.cc
  engine/devices_test.cc engine/fairness_test.cc engine/fusion_test.cc engine/harness.cc
  engine/host_limits_test.cc engine/jobs_test.cc engine/policy_test.cc engine/queue_test.cc ../server/app/host_limits.cc)
target_link_libraries(engine_test PRIVATE linalgd_engine GTest::gmock)
linalgd_use_standin(engine_test)
set_source_files_properties(ascend/backend_test.cc PROPERTIES
  COMPILE_DEFINITIONS LINALGD_ASCEND_SOURCES="${PROJECT_SOURCE_DIR}/kernels/ascend")
set_source_files_properties(ascend/model_test.cc PROPERTIES
  INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/ascend/model
  COMPILE_DEFINITIONS "__CPU_SIM;PTO_NPU_ARCH_A2A3" SKIP_PRECOMPILE_HEADERS ON)

linalgd_test(ops_test
  ops/arg_extreme_test.cc ops/backend.cc ops/bits_test.cc ops/cast_test.cc ops/catalog_test.cc
  ops/elementary_test.cc ops/elements_test.cc ops/elementwise_test.cc ops/matrix_test.cc
  ops/movement_test.cc ops/nearest_test.cc ops/reference_test.cc ops/solve_test.cc
  ops/stacks_test.cc ops/sweep_test.cc)
target_link_libraries(ops_test PRIVATE linalgd_highway)
linalgd_use_standin(ops_test)
if(LINALGD_SANITIZE MATCHES "address")
  # The two chips share these kernels' code and addresses, and the sweeps are of optimised code.
  linalgd_test_environment(ops_test
    "GTEST_FILTER=-Catalog*A5:Cast*A5:Matrix*A5:Movement*A5:Nearest*A5:Reference*A5:Sweep*")
  # These count work, and smaller tests run the same kernels.
  linalgd_test_environment(engine_test "GTEST_FILTER=-*LargeSolves*")
elseif(LINALGD_SANITIZE STREQUAL "thread")
  # The other cases run on one thread, and engine_test covers the Ascend streams.
  linalgd_test_environment(ops_test "GTEST_FILTER=*Threads*-*Ascend*:*SCALAR")
  # These take minutes here, with one job at a time. The other fault tests have several.
  linalgd_test_environment(engine_test
    "GTEST_FILTER=-*EveryFlag*:FaultTest.*:CountersTest.*")
endif()

if(LINALGD_GRPC)
  linalgd_test(sdk_test
    e2e/sdk_growth_test.cc e2e/sdk_repair_test.cc e2e/sdk_test.cc support/server_process.cc)
  target_link_libraries(sdk_test PRIVATE linalgd_formats linalgd_sdk)
  target_compile_definitions(sdk_test PRIVATE LINALGD_BINARY="$<TARGET_FILE:linalgd>")
  add_dependencies(sdk_test linalgd)
  if(LINALGD_SANITIZE)  # Each start of a server takes seconds here, so two replicas will do.
    linalgd_test_environment(sdk_test "GTEST_FILTER=-Replicas*/1:Replicas*/2")
  endif()
  if(LINALGD_SANITIZE STREQUAL "thread")
    add_library(sanitized_grpc OBJECT support/sanitized_grpc.cc)
    target_link_libraries(sdk_test PRIVATE sanitized_grpc)
    target_link_libraries(linalgd PRIVATE sanitized_grpc)
  endif()

  add_executable(sdk_driver e2e/sdk_driver.cc)
  target_link_libraries(sdk_driver PRIVATE linalgd_sdk nlohmann_json::nlohmann_json)
  target_compile_options(sdk_driver PRIVATE -Og)
  linalgd_precompile(sdk_driver base)

  # The server, with a kernel that is wrong on purpose.
  set(find_extremes _ZN7linalgd3cpu12FindExtremesERKNS0_4ScanEPl)
  add_executable(linalgd_faulty support/faulty_kernel.cc)
  target_compile_definitions(linalgd_faulty PRIVATE LINALGD_WRAPPED="${find_extremes}")
  target_link_libraries(linalgd_faulty PRIVATE linalgd_app)
  target_link_options(linalgd_faulty PRIVATE LINKER:--wrap=${find_extremes})

  find_package(ZLIB REQUIRED)
  pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)
  add_library(fuzz_targets STATIC fuzz/files.cc fuzz/readers.cc fuzz/requests.cc)
  target_link_libraries(fuzz_targets PRIVATE linalgd_api linalgd_cpu linalgd_text PkgConfig::libzip
    ZLIB::ZLIB)
  linalgd_precompile(fuzz_targets grpc gRPC::grpc++)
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
