# What is installed, and the packages that hold it. Everything finds the rest by relative paths, so a tree can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(NOT CMAKE_INSTALL_BINDIR STREQUAL "bin" OR NOT CMAKE_INSTALL_LIBDIR MATCHES "^(lib|lib64|lib/[a-z0-9_]+-linux-gnu)$")
  message(FATAL_ERROR "npuprof and its collector find each other in bin and in lib, lib64 or lib/ARCH-linux-gnu")
endif()
set(libdir ${CMAKE_INSTALL_LIBDIR})

install(TARGETS npuprof EXPORT npuprof COMPONENT runtime)
install(TARGETS npuprof_collector npuprof_parser EXPORT npuprof
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
# Off PATH, msprof shadows the vendor's only for those who ask.
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/npuprof DESTINATION ${libdir} USE_SOURCE_PERMISSIONS
  COMPONENT runtime REGEX "/profiler/bin$" EXCLUDE)
install(TARGETS msprof DESTINATION ${libdir}/npuprof/tools/profiler/bin COMPONENT runtime)
if(NPUPROF_SHADOW_MSPROF)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/shadow)
  file(CREATE_LINK ../${libdir}/npuprof/tools/profiler/bin/msprof ${PROJECT_BINARY_DIR}/shadow/msprof SYMBOLIC)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/shadow/ TYPE BIN COMPONENT runtime)
endif()

# The virtual NPU's libraries have the real ones' names, so they go where only npuprof-sim looks.
set_target_properties(npuprof-sim PROPERTIES INSTALL_RPATH $ORIGIN/../${libdir}/npuprof/sim)
set_target_properties(sim_runtime PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS npuprof-sim COMPONENT runtime)
install(TARGETS sim_driver sim_profapi sim_runtime DESTINATION ${libdir}/npuprof/sim COMPONENT runtime)

install(DIRECTORY include/npuprof TYPE INCLUDE COMPONENT development)
install(EXPORT npuprof FILE npuprof-config.cmake NAMESPACE npuprof:: DESTINATION ${libdir}/cmake/npuprof
  COMPONENT development)
write_basic_package_version_file(npuprof-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/npuprof-config-version.cmake DESTINATION ${libdir}/cmake/npuprof
  COMPONENT development)
file(RELATIVE_PATH pkgconfig_to_prefix /${libdir}/pkgconfig /)
foreach(library collector parser)
  configure_file(cmake/npuprof.pc.in npuprof-${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/npuprof-${library}.pc DESTINATION ${libdir}/pkgconfig COMPONENT development)
endforeach()

install(DIRECTORY docs/ TYPE DOC COMPONENT manual)
install(FILES README.md TYPE DOC COMPONENT manual OPTIONAL)
find_program(NPUPROF_PYTHON python3 DOC "For the man pages; the tests need one that has pytest")
# The man pages and completions come from the programs' own help, so the build must be able to run them.
if(NPUPROF_PYTHON AND (CMAKE_CROSSCOMPILING_EMULATOR OR NOT CMAKE_CROSSCOMPILING) AND NOT NPUPROF_SANITIZE)
  set(share ${PROJECT_BINARY_DIR}/share)
  set(generator ${PROJECT_SOURCE_DIR}/tools/package/manual.py)
  add_custom_command(OUTPUT ${share}/man/man1/npuprof.1
    COMMAND ${NPUPROF_PYTHON} -B ${generator} ${share} $<TARGET_FILE_DIR:npuprof> ${CMAKE_CROSSCOMPILING_EMULATOR}
    DEPENDS ${generator} npuprof npuprof-sim msprof COMMENT "Generating man pages and completions" VERBATIM)
  add_custom_target(npuprof_manual ALL DEPENDS ${share}/man/man1/npuprof.1)
  install(DIRECTORY ${share}/ TYPE DATA COMPONENT manual)
endif()

set(CPACK_GENERATOR TGZ DEB)
set(CPACK_PACKAGE_FILE_NAME npuprof-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR npuprof)
set(CPACK_PACKAGE_CONTACT "The npuprof project" CACHE STRING "The Maintainer field of the Debian package")
set(CPACK_PACKAGE_DESCRIPTION "It records a program's work on the NPU, and exports tables and timelines.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS OFF)
file(WRITE ${PROJECT_BINARY_DIR}/triggers "activate-noawait ldconfig\n")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers)
if(top_level)
  include(CPack)
endif()
