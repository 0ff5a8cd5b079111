cmake_minimum_required(VERSION 3.18)

file(STRINGS include/npuprof/version.h version_line REGEX "#define NPUPROF_VERSION \"")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(npuprof VERSION ${version} DESCRIPTION "An open profiler for Huawei Ascend NPUs" LANGUAGES C)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(NPUPROF_TESTS "Build the tests" ${top_level})
option(NPUPROF_WERROR "Treat compiler warnings as errors" OFF)
set(NPUPROF_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)
include(cmake/protobuf.cmake)

add_subdirectory(common)
add_subdirectory(tools)
if(NPUPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
