# Another project, which uses an installed npuprof or fetches it from NPUPROF_URL.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(NPUPROF_URL)
  include(FetchContent)
  FetchContent_Declare(npuprof GIT_REPOSITORY ${NPUPROF_URL} GIT_TAG main)
  FetchContent_MakeAvailable(npuprof)
else()
  find_package(npuprof 0.1 REQUIRED)
endif()

add_executable(consumer consumer.c)
target_link_libraries(consumer PRIVATE npuprof::collector npuprof::parser)
add_custom_target(version ALL COMMAND npuprof::npuprof --version)
