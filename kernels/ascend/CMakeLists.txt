add_library(linalgd_ascend STATIC
  ascend_device.cc elementwise/map.cc reduce/sum.cc runtime/ascend_stream.cc runtime/card.cc
  runtime/runtime.cc search/arg_extreme.cc search/nearest.cc solve/solve.cc)
target_link_libraries(linalgd_ascend PUBLIC linalgd_ops PRIVATE linalgd_common ${CMAKE_DL_LIBS})
linalgd_precompile(linalgd_ascend base)

# What runs on the card is in the files that end in _pto.
set(kernel_sources elementwise/map_pto.cc reduce/sum_pto.cc search/arg_extreme_pto.cc
  search/nearest_pto.cc solve/solve_pto.cc)
list(TRANSFORM kernel_sources PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(LINALGD_PTO_SOURCES ${kernel_sources} CACHE INTERNAL "For the tests' build of the same kernels")

if(NOT LINALGD_ASCEND)
  return()
endif()

set(cann "$ENV{ASCEND_HOME_PATH}")
if(NOT IS_DIRECTORY "${cann}/include")
  message(FATAL_ERROR "LINALGD_ASCEND needs the CANN 9 toolkit, but ASCEND_HOME_PATH is '${cann}'. "
    "Source the toolkit's set_env.sh first.")
endif()
find_program(LINALGD_BISHENG bisheng HINTS ${cann}/bin ${cann}/compiler/ccec_compiler/bin REQUIRED)

add_library(linalgd_acl_check OBJECT runtime/acl_check.cc)
target_include_directories(linalgd_acl_check SYSTEM PRIVATE ${cann}/include)

set(a2a3_flags --cce-aicore-arch=dav-c220-vec -DMEMORY_BASE)
set(a5_flags --cce-aicore-arch=dav-c310-vec -DREGISTER_BASE)
set(common_flags -xcce -O2 -std=c++17 -fPIC -Xhost-start -Xhost-end -ffp-contract=off
  -mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000
  -mllvm -cce-aicore-record-overflow=true -mllvm -cce-aicore-addr-transform
  -mllvm -cce-aicore-dcci-insert-for-scalar=false
  -I${PROJECT_SOURCE_DIR} -I${cann}/include -I${cann}/pkg_inc -I${cann}/pkg_inc/profiling
  -I${cann}/pkg_inc/runtime/runtime)

foreach(chip IN LISTS LINALGD_ASCEND_CHIPS)
  if(NOT DEFINED ${chip}_flags)
    message(FATAL_ERROR "LINALGD_ASCEND_CHIPS has '${chip}'; expected a2a3 or a5")
  endif()
  set(objects)
  foreach(source IN LISTS kernel_sources)
    cmake_path(GET source STEM stem)
    add_custom_command(OUTPUT ${stem}.${chip}.o
      COMMAND ${LINALGD_BISHENG} ${common_flags} ${${chip}_flags} -c ${source} -o ${stem}.${chip}.o
      DEPENDS ${source} runtime/runs.h runtime/tiles.h runtime/kernel_abi.h)
    list(APPEND objects ${stem}.${chip}.o)
  endforeach()
  set(library ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/liblinalgd_kernels_${chip}.so)
  add_custom_command(OUTPUT ${library}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    COMMAND ${LINALGD_BISHENG} -shared --cce-fatobj-link ${objects} -L${cann}/lib64 -lruntime
      -o ${library}
    DEPENDS ${objects})
  add_custom_target(linalgd_kernels_${chip} ALL DEPENDS ${library})
  install(PROGRAMS ${library} TYPE LIB)
endforeach()
