# C code for our .proto files, generated at build time.

find_program(NPUPROF_PROTOC_C NAMES protoc-c REQUIRED DOC "The compiler of protobuf-c")

# Adds the code of every .proto in and below the current folder to a target.
# Include that of parser/x/y.proto as "parser/x/y.pb-c.h".
function(npuprof_protobuf target)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} *.proto)
  foreach(proto ${protos})
    string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${generated}/${proto})
    add_custom_command(OUTPUT ${stem}.c ${stem}.h
      COMMAND ${NPUPROF_PROTOC_C} --proto_path=${PROJECT_SOURCE_DIR} --c_out=${generated} ${PROJECT_SOURCE_DIR}/${proto}
      DEPENDS ${PROJECT_SOURCE_DIR}/${proto} COMMENT "Generating C for ${proto}" VERBATIM)
    target_sources(${target} PRIVATE ${stem}.c ${stem}.h)
  endforeach()
  target_include_directories(${target} SYSTEM PUBLIC ${generated})
  target_link_libraries(${target} PUBLIC deps::protobuf)
endfunction()
