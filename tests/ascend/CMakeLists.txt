# The stand-in runtime, and the real kernel sources built on our model of the cores. They get a
# folder of their own, which only the tests and scripts/ascend-sim put on the library path.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/ascend-sim)

add_library(acl_standin SHARED
  model/core.cc model/on_chip_buffer.cc standin/acl_memory.cc standin/acl_setup.cc
  standin/acl_streams.cc standin/call.cc standin/counters.cc standin/machine.cc)
set_source_files_properties(model/core.cc PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
set_target_properties(acl_standin PROPERTIES OUTPUT_NAME acl_rt)
target_link_libraries(acl_standin PRIVATE Threads::Threads)
linalgd_precompile(acl_standin base)

add_custom_target(ascend_sim)
foreach(chip a2a3 a5)
  string(TOUPPER ${chip} macro)
  add_library(model_kernels_${chip} MODULE ${LINALGD_PTO_SOURCES})
  set_target_properties(model_kernels_${chip} PROPERTIES
    OUTPUT_NAME linalgd_kernels_${chip} UNITY_BUILD OFF)
  target_include_directories(model_kernels_${chip} PRIVATE model)
  target_compile_definitions(model_kernels_${chip} PRIVATE __CPU_SIM PTO_NPU_ARCH_${macro})
  # Tiles of several types share the on-chip buffer.
  target_compile_options(model_kernels_${chip} PRIVATE -fno-strict-aliasing)
  target_link_libraries(model_kernels_${chip} PRIVATE acl_standin)
  add_dependencies(ascend_sim model_kernels_${chip})
endforeach()
