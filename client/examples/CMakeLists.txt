# A project of its own, which builds against the installed SDK.
cmake_minimum_required(VERSION 3.16)
project(linalgd_examples CXX)
find_package(linalgd REQUIRED)
add_executable(outliers outliers.cc)
target_link_libraries(outliers PRIVATE linalgd::client)
