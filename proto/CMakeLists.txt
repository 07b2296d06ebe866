set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})

# Builds one kind of protoc output as a library, outside our warnings.
function(linalgd_generate target kind root stem)
  if(kind STREQUAL "grpc")
    set(base ${generated}/${stem}.grpc.pb)
    set(plugin --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin>)
  else()
    set(base ${generated}/${stem}.pb)
  endif()
  add_custom_command(OUTPUT ${base}.cc ${base}.h
    COMMAND protobuf::protoc -I ${root} ${plugin} --${kind}_out=${generated} ${stem}.proto
    DEPENDS ${root}/${stem}.proto)
  add_library(${target} STATIC ${base}.cc)
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_compile_options(${target} PRIVATE -w)
  target_link_libraries(${target} PUBLIC protobuf::libprotobuf)
  linalgd_precompile(${target} grpc gRPC::grpc++)
endfunction()

linalgd_generate(linalgd_messages cpp ${CMAKE_CURRENT_SOURCE_DIR} linalgd/v1/linalgd)
linalgd_generate(linalgd_stubs grpc ${CMAKE_CURRENT_SOURCE_DIR} linalgd/v1/linalgd)
target_link_libraries(linalgd_stubs PUBLIC linalgd_messages gRPC::grpc++)

find_path(LINALGD_GRPC_PROTO_DIR grpc/health/v1/health.proto PATHS /usr/share/grpc-proto
  NO_CMAKE_FIND_ROOT_PATH REQUIRED)
linalgd_generate(linalgd_health_messages cpp ${LINALGD_GRPC_PROTO_DIR} grpc/health/v1/health)
foreach(version v1 v1alpha)
  linalgd_generate(linalgd_reflection_${version}_messages cpp ${LINALGD_GRPC_PROTO_DIR}
    grpc/reflection/${version}/reflection)
endforeach()

add_library(linalgd_codec STATIC
  error_codec.cc info_codec.cc job_codec.cc screen.cc tensor_codec.cc)
target_link_libraries(linalgd_codec PUBLIC linalgd_core linalgd_messages)
linalgd_precompile(linalgd_codec grpc gRPC::grpc++)

install(FILES linalgd/v1/linalgd.proto DESTINATION ${CMAKE_INSTALL_DATADIR}/linalgd/proto/linalgd/v1)
