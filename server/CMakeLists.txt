find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
# Debian's cpp-httplib is a shared library with only a pkg-config file.
find_package(httplib CONFIG QUIET)
if(NOT httplib_FOUND)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::httplib)
endif()

# The RPCs' handlers, which the fuzzers drive too.
add_library(linalgd_handlers STATIC
  call.cc config.cc grpc_bytes.cc host_limits.cc job_streams.cc log.cc outbox.cc poller.cc
  raw_server.cc service.cc tokens.cc)
target_link_libraries(linalgd_handlers
  PUBLIC linalgd_codec linalgd_cpu linalgd_engine gRPC::grpc++
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json OpenSSL::Crypto spdlog::spdlog)
target_compile_definitions(linalgd_handlers PUBLIC LINALGD_VERSION="${PROJECT_VERSION}")

linalgd_precompile(linalgd_handlers <grpcpp/grpcpp.h> <google/protobuf/message.h>)

add_executable(linalgd
  devices.cc grpc_server.cc health.cc http_server.cc main.cc metrics.cc preload.cc
  process_stats.cc reflection.cc tls.cc)
target_link_libraries(linalgd PRIVATE
  linalgd_ascend linalgd_handlers linalgd_health_messages linalgd_reflection_messages
  absl::str_format absl::synchronization
  httplib::httplib OpenSSL::SSL prometheus-cpp::core)
# Later versions log through Abseil instead.
if(gRPC_VERSION VERSION_LESS 1.54)
  target_compile_definitions(linalgd PRIVATE LINALGD_LIBRARIES_HAVE_LOG_HOOKS)
endif()
# It is all templates and runs once, so it is optimised little. Not -O0: the linker may pick its copies
# of the standard library for the whole server.
set_source_files_properties(config.cc PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)

# Where it looks for the Ascend kernel library, built or installed.
set_target_properties(linalgd PROPERTIES
  BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS linalgd)
