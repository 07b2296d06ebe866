# Tensors as text, which the fuzzers read back.
add_library(linalgd_text STATIC text_output.cc)
target_link_libraries(linalgd_text PUBLIC linalgd_formats PRIVATE absl::str_format)
linalgd_precompile(linalgd_text base)

add_executable(linalgctl
  activity_output.cc bench.cc commands.cc inputs.cc json_output.cc main.cc scalar.cc
  step_arguments.cc workload.cc)
target_link_libraries(linalgctl PRIVATE linalgd_sdk linalgd_text absl::str_format
  absl::synchronization CLI11::CLI11 nlohmann_json::nlohmann_json)
linalgd_precompile(linalgctl base)
target_compile_definitions(linalgctl PRIVATE LINALGD_VERSION="${PROJECT_VERSION}")
# It is all templates and runs once, so it is optimised little. Not -O0: the linker may pick its copies
# of the standard library for the whole program.
set_source_files_properties(main.cc PROPERTIES COMPILE_OPTIONS -Og)

set_source_files_properties(workload.cc PROPERTIES COMPILE_OPTIONS -ftree-vectorize)

install(TARGETS linalgctl)
