cmake_minimum_required(VERSION 3.25)
file(STRINGS VERSION linalgd_version)
project(linalgd VERSION ${linalgd_version} LANGUAGES C CXX)

option(LINALGD_TESTS "Build the tests and benchmarks" OFF)
option(LINALGD_WERROR "Treat warnings as errors" OFF)
option(LINALGD_GRPC "Build the server and clients; off leaves the kernels and the engine" ON)
option(LINALGD_ASCEND "Build the NPU kernels with the CANN toolkit in ASCEND_HOME_PATH" OFF)
set(LINALGD_ASCEND_CHIPS "a2a3" CACHE STRING "The chips to build them for: a2a3, a5 or a2a3;a5")
set(LINALGD_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
# -O3 makes the build slower and nothing faster: the hot loops are vectorised by hand.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

include(GNUInstallDirs)
include_directories(${PROJECT_SOURCE_DIR})
# Results must not depend on where the compiler chooses to fuse a multiply and an add.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off
  -fno-semantic-interposition $<$<BOOL:${LINALGD_WERROR}>:-Werror>)
if(LINALGD_SANITIZE)
  add_compile_options(-fsanitize=${LINALGD_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${LINALGD_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(openblas REQUIRED IMPORTED_TARGET openblas)

# Much of the build's time goes on these headers. clang-tidy runs without them, so a missing include
# is still found.
function(linalgd_precompile target)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    target_precompile_headers(${target} PRIVATE <algorithm> <functional> <map> <mutex> <random>
      <thread> <absl/status/statusor.h> <absl/strings/str_cat.h> ${ARGN})
  endif()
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
  find_package(nlohmann_json CONFIG REQUIRED)

  add_subdirectory(proto)
  add_subdirectory(server)
  add_subdirectory(client)
endif()

if(LINALGD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
