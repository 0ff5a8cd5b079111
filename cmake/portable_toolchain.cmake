# Builds for hosts with an old glibc, with Debian's gcc for either architecture. tools/dev sets:
#   NPUPROF_MACHINE     x86_64 or aarch64
#   NPUPROF_SYSROOT     the old glibc
#   NPUPROF_LIBRARIES   a root with the headers and archives of the other libraries, and without a glibc

set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES NPUPROF_MACHINE NPUPROF_SYSROOT NPUPROF_LIBRARIES)
set(NPUPROF_STATIC_DEPENDENCIES ON CACHE BOOL "")

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${NPUPROF_MACHINE})
set(CMAKE_C_COMPILER ${NPUPROF_MACHINE}-linux-gnu-gcc)
set(CMAKE_SYSROOT ${NPUPROF_SYSROOT})
if(NPUPROF_MACHINE STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_CROSSCOMPILING_EMULATOR env)
else()
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${NPUPROF_MACHINE}-static -L ${NPUPROF_SYSROOT})
endif()

# Debian's gcc looks at its own glibc before the sysroot's.
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include
  OUTPUT_VARIABLE compiler_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
set(CMAKE_C_FLAGS_INIT
  "-nostdinc -isystem ${compiler_headers} -idirafter ${NPUPROF_SYSROOT}/usr/include -B${NPUPROF_SYSROOT}/usr/lib64")

set(CMAKE_FIND_ROOT_PATH ${NPUPROF_LIBRARIES})
set(CMAKE_LIBRARY_PATH /usr/lib/${NPUPROF_MACHINE}-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
