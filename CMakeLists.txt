cmake_minimum_required(VERSION 3.25)
file(STRINGS VERSION linalgd_version)
project(linalgd VERSION ${linalgd_version} LANGUAGES C CXX)

option(LINALGD_TESTS "Build the tests and benchmarks" OFF)
option(LINALGD_WERROR "Treat warnings as errors" OFF)
option(LINALGD_GRPC "Build the server and clients; off leaves the kernels and the engine" ON)
option(LINALGD_ASCEND "Build the NPU kernels with the CANN toolkit in ASCEND_HOME_PATH" OFF)
set(LINALGD_ASCEND_CHIPS "a2a3" CACHE STRING "The chips to build them for: a2a3, a5 or a2a3;a5")
set(LINALGD_SIMD_TARGETS "SSE4;AVX2;AVX3;NEON" CACHE STRING "The CPU kernels to build, beside the portable ones")
set(LINALGD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)  # The sanitized presets and the quick start turn it on.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# -O3 makes the build slower and nothing faster: the hot loops are vectorised by hand.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

include(GNUInstallDirs)
include_directories(${PROJECT_SOURCE_DIR})
# Results must not depend on where the compiler chooses to fuse a multiply and an add.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
# Programs and libraries alike, so that they can share precompiled headers.
add_compile_options(-fPIC -fno-semantic-interposition $<$<BOOL:${LINALGD_WERROR}>:-Werror>)
if(LINALGD_SANITIZE)
  add_compile_options(-fsanitize=${LINALGD_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  # These checks take a third of the compiler's time, and AddressSanitizer sees what comes of them.
  add_compile_options(-fno-sanitize=null,object-size,pointer-overflow,vptr)
  # Instrumented code makes GCC suspect the unused alternatives of a variant.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  add_link_options(-fsanitize=${LINALGD_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

# Much of the build's time goes on a few libraries' headers. Each set of them is compiled once.
# clang-tidy runs without them, so a missing include is still found. Any arguments after the set's
# name are the libraries that its headers belong to.
set(base_headers <algorithm> <deque> <filesystem> <functional> <map> <mutex> <random> <thread>
  <unordered_map> <variant> <absl/status/statusor.h> <absl/strings/str_cat.h>)
set(grpc_headers ${base_headers} <grpcpp/grpcpp.h> <google/protobuf/message.h>)
set(gtest_headers ${base_headers} <future> <gtest/gtest.h>)
function(linalgd_precompile target set)
  if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    return()
  endif()
  if(NOT TARGET ${set}_headers)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${set}_headers.cc CONTENT "")
    add_library(${set}_headers OBJECT ${PROJECT_BINARY_DIR}/${set}_headers.cc)
    target_link_libraries(${set}_headers PRIVATE absl::statusor ${ARGN})
    target_precompile_headers(${set}_headers PRIVATE ${${set}_headers})
  endif()
  if(LINALGD_SANITIZE STREQUAL "thread" AND set STREQUAL "grpc")
    # With that macro, Protobuf's maps have two members that its library knows nothing of.
    foreach(user IN ITEMS ${target} ${set}_headers)
      target_compile_options(${user} PRIVATE -U__SANITIZE_THREAD__ -D_GLIBCXX_TSAN=1)
    endforeach()
  endif()
  target_link_libraries(${target} PRIVATE ${ARGN})  # Their flags must be the same.
  if(LINALGD_SANITIZE AND set STREQUAL "grpc")  # Optimising it takes longer than it saves.
    target_compile_options(${target} PRIVATE -Og)
  endif()
  target_precompile_headers(${target} REUSE_FROM ${set}_headers)
endfunction()

add_subdirectory(core)
add_subdirectory(kernels)
add_subdirectory(server/engine)

if(LINALGD_GRPC)
  # Current Protobuf has a CMake config. Debian's has only CMake's module, which must run before
  # gRPC's config does.
  find_package(Protobuf CONFIG QUIET)
  if(NOT Protobuf_FOUND)
    find_package(Protobuf MODULE REQUIRED)
  endif()
  find_package(gRPC CONFIG REQUIRED)
  find_package(CLI11 CONFIG REQUIRED)

  add_subdirectory(formats)
  add_subdirectory(proto)
  add_subdirectory(server)
  add_subdirectory(client)
endif()

if(LINALGD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
