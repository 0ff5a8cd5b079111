# How every target is compiled, and where it lands.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
add_compile_definitions(_GNU_SOURCE)
# Fused multiply-add rounds differently, and outputs must be the same bytes on x86-64 and aarch64.
add_compile_options(-Wall -Wextra -Wshadow -Wmissing-prototypes -ffp-contract=off -ffunction-sections -fdata-sections)
# Fields that an initializer leaves out are zero, and the code relies on it.
add_compile_options(-Wno-missing-field-initializers)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(NPUPROF_WERROR)
  add_compile_options(-Werror)
endif()
if(NPUPROF_SANITIZE)
  add_compile_options(-fsanitize=${NPUPROF_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${NPUPROF_SANITIZE})
endif()
if(NPUPROF_SANITIZE MATCHES "fuzzer")
  # tests/fuzz/fuzz.c decides which of these reports are fatal.
  add_compile_options(-fsanitize-recover=pointer-overflow)
  # Tracing comparisons takes more than half of the time, and the seeds have every magic number already.
  add_compile_options(-fno-sanitize-coverage=trace-cmp)
endif()

# A static library of every C file in and below the current folder.
function(npuprof_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()
