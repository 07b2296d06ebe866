# What scripts/bench drives. Only the target `benchmarks` builds it.
add_library(bench_kernels MODULE EXCLUDE_FROM_ALL kernel_timers.cc limits.cc)
target_link_libraries(bench_kernels PRIVATE linalgd_cpu linalgd_highway)
set_target_properties(bench_kernels PROPERTIES UNITY_BUILD OFF)  # Highway includes a file again.

add_library(bench_as_intel MODULE EXCLUDE_FROM_ALL as_intel.cc)

add_executable(bench_echo EXCLUDE_FROM_ALL echo_server.cc)
target_link_libraries(bench_echo PRIVATE absl::synchronization gRPC::grpc++)

add_executable(bench_load EXCLUDE_FROM_ALL load_client.cc)
target_link_libraries(bench_load PRIVATE
  absl::synchronization CLI11::CLI11 gRPC::grpc++ nlohmann_json::nlohmann_json)

set_target_properties(bench_kernels bench_as_intel PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_custom_target(benchmarks)
add_dependencies(benchmarks bench_as_intel bench_echo bench_kernels bench_load linalgctl linalgd)
set_source_files_properties(load_client.cc PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
