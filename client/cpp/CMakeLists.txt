add_library(linalgd_sdk OBJECT
  affinity.cc client.cc growth.cc job_builder.cc link.cc lowering.cc proxy.cc repairer.cc replica.cc
  replicas.cc tensor_view.cc transport.cc wire_stream.cc)
target_include_directories(linalgd_sdk PUBLIC include)
target_link_libraries(linalgd_sdk PUBLIC linalgd_core PRIVATE linalgd_codec linalgd_stubs)
linalgd_precompile(linalgd_sdk grpc gRPC::grpc++)

# What applications link. It is shared so that they need none of our dependencies' CMake packages.
add_library(linalgd_client SHARED)
target_link_libraries(linalgd_client PRIVATE linalgd_sdk)
target_compile_features(linalgd_client PUBLIC cxx_std_20)
target_include_directories(linalgd_client INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(linalgd_client PROPERTIES EXPORT_NAME client VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/linalgd)
write_basic_package_version_file(linalgdConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS linalgd_client EXPORT linalgd)
install(EXPORT linalgd NAMESPACE linalgd:: FILE linalgdConfig.cmake DESTINATION ${package_dir})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/linalgdConfigVersion.cmake DESTINATION ${package_dir})
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
