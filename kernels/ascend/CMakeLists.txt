add_library(linalgd_ascend STATIC
  ascend_device.cc elementwise/map.cc factor/cholesky.cc movement/relayout.cc product/product.cc
  reduce/sum.cc runtime/ascend_stream.cc runtime/card.cc runtime/runtime.cc search/arg_extreme.cc
  search/nearest.cc solve/solve.cc)
target_link_libraries(linalgd_ascend PUBLIC linalgd_ops PRIVATE linalgd_common ${CMAKE_DL_LIBS})
linalgd_precompile(linalgd_ascend base)

# What runs on the card is in the files that end in _pto, or for the cube cores in _cube.
set(kernel_sources elementwise/map_pto.cc factor/cholesky_pto.cc movement/relayout_pto.cc
  product/product_cube.cc reduce/sum_pto.cc search/arg_extreme_pto.cc search/nearest_pto.cc
  solve/panel_pto.cc)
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

set(a2a3_core dav-c220)
set(a2a3_flags -DMEMORY_BASE)
set(a5_core dav-c310)
set(a5_flags -DREGISTER_BASE)
# Tiles of several types share the on-chip buffer.
set(common_flags -xcce -O2 -std=c++17 -fPIC -Xhost-start -Xhost-end -ffp-contract=off
  -fno-strict-aliasing
  -mllvm -cce-aicore-stack-size=0x8000 -mllvm -cce-aicore-function-stack-size=0x8000
  -mllvm -cce-aicore-record-overflow=true -mllvm -cce-aicore-addr-transform
  -mllvm -cce-aicore-dcci-insert-for-scalar=false
  -I${PROJECT_SOURCE_DIR} -I${cann}/include -I${cann}/pkg_inc -I${cann}/pkg_inc/profiling
  -I${cann}/pkg_inc/runtime -I${cann}/pkg_inc/runtime/runtime)
file(GLOB_RECURSE kernel_headers CONFIGURE_DEPENDS *.h)

if("a5" IN_LIST LINALGD_ASCEND_CHIPS)
  file(GLOB pto_headers ${cann}/include/pto/common/*.hpp)
  set(exact_divider)
  foreach(header IN LISTS pto_headers)
    file(STRINGS ${header} found REGEX "enum class DivAlgorithm")
    list(APPEND exact_divider ${found})
  endforeach()
  if(NOT exact_divider)
    message(FATAL_ERROR "The a5 kernels need CANN 9.1 or later, whose PTO has an exact divider. "
      "The toolkit in '${cann}' is older.")
  endif()
endif()

foreach(chip IN LISTS LINALGD_ASCEND_CHIPS)
  if(NOT DEFINED ${chip}_flags)
    message(FATAL_ERROR "LINALGD_ASCEND_CHIPS has '${chip}'; expected a2a3 or a5")
  endif()
  set(objects)
  foreach(source IN LISTS kernel_sources)
    cmake_path(GET source STEM stem)
    set(core vec)
    if(stem MATCHES "_cube$")
      set(core cube)
    endif()
    add_custom_command(OUTPUT ${stem}.${chip}.o
      COMMAND ${LINALGD_BISHENG} ${common_flags} --cce-aicore-arch=${${chip}_core}-${core}
        ${${chip}_flags} -c ${source} -o ${stem}.${chip}.o
      DEPENDS ${source} ${kernel_headers})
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
