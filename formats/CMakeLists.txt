find_package(ZLIB REQUIRED)
# Debian's CMake config for libzip fails unless its command-line tools are installed too.
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip)

# The files that linalgctl and --preload read. The SDK does not link it.
add_library(linalgd_formats STATIC
  cells.cc dense_matrix.cc foreign.cc gzip.cc matrix_market.cc npy.cc npz.cc reading.cc rows.cc
  safetensors.cc scipy_sparse.cc source.cc table.cc table_layout.cc tensor_file.cc vecs.cc)
target_link_libraries(linalgd_formats PUBLIC linalgd_core
  PRIVATE absl::str_format nlohmann_json::nlohmann_json PkgConfig::libzip ZLIB::ZLIB)
linalgd_precompile(linalgd_formats base)
