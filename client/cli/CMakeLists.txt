add_executable(linalgctl
  bench.cc cells.cc commands.cc inputs.cc json_output.cc main.cc rows.cc scalar.cc
  step_arguments.cc table.cc text_output.cc workload.cc)
target_link_libraries(linalgctl PRIVATE
  linalgd_sdk absl::str_format absl::synchronization CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(linalgctl PRIVATE LINALGD_VERSION="${PROJECT_VERSION}")
# It is all templates and runs once, so optimising it only slows the build.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -O0)

set_source_files_properties(workload.cc PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

install(TARGETS linalgctl)
