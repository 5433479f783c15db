# Each .proto file becomes a light header of plain structs, so that no core includes a Protobuf header.
add_executable(allot-codegen codegen/main.cpp)
target_link_libraries(allot-codegen PRIVATE protobuf::libprotobuf fmt::fmt)
set_target_properties(allot-codegen PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(allot-codegen PRIVATE -O0)

file(GLOB protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR} proto/*.proto)
list(TRANSFORM protos PREPEND ${CMAKE_SOURCE_DIR}/ OUTPUT_VARIABLE proto_paths)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${GENERATED}/\\1.h" OUTPUT_VARIABLE message_headers)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${GENERATED}/\\1.cpp" OUTPUT_VARIABLE message_sources)
get_target_property(protobuf_headers protobuf::libprotobuf INTERFACE_INCLUDE_DIRECTORIES)
file(MAKE_DIRECTORY ${GENERATED}/schema/proto)
add_custom_command(
  OUTPUT ${GENERATED}/messages.desc
  BYPRODUCTS ${message_headers} ${message_sources}
  COMMAND protobuf::protoc -I. "-I$<JOIN:${protobuf_headers},:>" --include_imports -o ${GENERATED}/messages.desc ${protos}
  COMMAND allot-codegen ${GENERATED}/messages.desc ${GENERATED}
  DEPENDS ${proto_paths} allot-codegen
  WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}
  COMMENT "Generating message structs"
  VERBATIM)
add_custom_target(messages DEPENDS ${GENERATED}/messages.desc)

add_library(allot_allocator OBJECT allocator/aligned_alloc.cpp allocator/options.cpp)
add_library(allot_static_fmt OBJECT static_fmt/definitions.cpp)
target_link_libraries(allot_static_fmt PRIVATE fmt::fmt)

allot_target(allot_schema FOLDERS schema
             EXCEPT schema/allocator schema/codegen schema/daemon schema/head schema/net schema/static_fmt schema/store
             USES fmt::fmt Boost::headers Threads::Threads ${PCRE2_LIBRARY})
target_include_directories(allot_schema SYSTEM PRIVATE ${protobuf_headers})
target_sources(allot_schema PRIVATE ${message_sources})
set_source_files_properties(${message_sources} PROPERTIES UNITY_GROUP messages)
add_dependencies(allot_schema messages)

allot_target(allot_store FOLDERS schema/store USES allot_schema SQLite3::SQLite3)
allot_target(allot_net FOLDERS schema/net schema/daemon
             USES allot_store OpenSSL::SSL spdlog::spdlog)
allot_target(allot_head COLD FOLDERS schema/head USES allot_net ZLIB::ZLIB nlohmann_json::nlohmann_json)
