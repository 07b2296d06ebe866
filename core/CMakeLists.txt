add_library(linalgd_core STATIC
  bytes.cc dtype.cc elements.cc error.cc float_format.cc job.cc server_info.cc status.cc strided.cc tensor.cc
  tensor_id.cc timer.cc)
target_link_libraries(linalgd_core PUBLIC absl::cord absl::status absl::statusor absl::strings absl::time
  Threads::Threads PRIVATE OpenSSL::Crypto)
linalgd_precompile(linalgd_core base)

# The SDK's header uses these. They name no Abseil type and include each other as siblings, so
# they work wherever they are installed.
install(FILES activity.h bytes.h dtype.h error.h job.h server_info.h tensor.h
  DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/linalgd/core)
