find_package(prometheus-cpp CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
# Debian's cpp-httplib is a shared library with only a pkg-config file.
find_package(httplib CONFIG QUIET)
if(NOT httplib_FOUND)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::httplib)
endif()

pkg_check_modules(tcmalloc REQUIRED IMPORTED_TARGET libtcmalloc_minimal)

add_library(linalgd_monitoring STATIC
  monitoring/http_server.cc monitoring/job_log.cc monitoring/log.cc monitoring/metrics.cc
  monitoring/process_stats.cc)
target_link_libraries(linalgd_monitoring PUBLIC linalgd_engine
  PRIVATE httplib::httplib nlohmann_json::nlohmann_json prometheus-cpp::core spdlog::spdlog)
target_compile_definitions(linalgd_monitoring PUBLIC LINALGD_VERSION="${PROJECT_VERSION}")
linalgd_precompile(linalgd_monitoring base)
# Each file has a library of its own, so a unity build would share nothing.
set_target_properties(linalgd_monitoring PROPERTIES UNITY_BUILD OFF)

add_library(linalgd_rpc STATIC
  rpc/call.cc rpc/health.cc rpc/listener.cc rpc/parsing.cc rpc/poller.cc rpc/raw_server.cc
  rpc/read_gate.cc rpc/reflection.cc rpc/tls.cc)
target_link_libraries(linalgd_rpc PUBLIC linalgd_codec gRPC::grpc++
  PRIVATE linalgd_health_messages linalgd_monitoring linalgd_reflection_v1_messages
  linalgd_reflection_v1alpha_messages OpenSSL::SSL)
linalgd_precompile(linalgd_rpc grpc gRPC::grpc++)

add_library(linalgd_api STATIC
  api/job_stream.cc api/job_streams.cc api/outbox.cc api/parse_size.cc api/service.cc
  api/token_file.cc api/tokens.cc)
target_link_libraries(linalgd_api PUBLIC linalgd_engine linalgd_rpc
  PRIVATE linalgd_monitoring CLI11::CLI11 OpenSSL::Crypto)
linalgd_precompile(linalgd_api grpc gRPC::grpc++)

# All of the server, so that the tests can link it again with a faulty kernel.
add_library(linalgd_app OBJECT
  app/allocator.cc app/config.cc app/devices.cc app/grpc_server.cc app/host_limits.cc
  app/preload.cc app/main.cc)
target_link_libraries(linalgd_app PRIVATE
  linalgd_api linalgd_ascend linalgd_cpu linalgd_formats linalgd_monitoring absl::str_format
  absl::synchronization CLI11::CLI11)
linalgd_precompile(linalgd_app grpc gRPC::grpc++)
if(LINALGD_SANITIZE)  # A sanitizer has an allocator of its own.
  target_include_directories(linalgd_app SYSTEM PRIVATE ${tcmalloc_INCLUDE_DIRS})
  target_sources(linalgd_app PRIVATE ${PROJECT_SOURCE_DIR}/tests/support/no_tcmalloc.cc)
else()
  target_link_libraries(linalgd_app PRIVATE PkgConfig::tcmalloc)
endif()

# Later versions log through Abseil instead.
if(gRPC_VERSION VERSION_LESS 1.54)
  target_compile_definitions(linalgd_app PRIVATE LINALGD_LIBRARIES_HAVE_LOG_HOOKS)
endif()
# They are all templates and seldom run, so they are optimised little. Not -O0: the linker may pick its copies
# of the standard library for the whole server.
set_source_files_properties(api/parse_size.cc app/config.cc PROPERTIES COMPILE_OPTIONS -Og)

add_executable(linalgd)
target_link_libraries(linalgd PRIVATE linalgd_app)

# Where it looks for the Ascend kernel library, built or installed.
set_target_properties(linalgd PROPERTIES
  BUILD_RPATH "$ORIGIN/../lib" INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
install(TARGETS linalgd)
