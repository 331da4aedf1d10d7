find_package(Protobuf REQUIRED)
protobuf_generate_cpp(generated_source generated_header tensor_data.proto)
set_source_files_properties(${generated_source} PROPERTIES
  COMPILE_OPTIONS -w SKIP_UNITY_BUILD_INCLUSION ON)

add_library(quantmill_protobuf STATIC tensor_data.cpp ${generated_source})
add_library(quantmill::protobuf ALIAS quantmill_protobuf)
set_target_properties(quantmill_protobuf PROPERTIES EXPORT_NAME protobuf)
quantmill_configure(quantmill_protobuf)
target_compile_definitions(quantmill_protobuf INTERFACE QUANTMILL_PROTOBUF)
target_include_directories(quantmill_protobuf SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(quantmill_protobuf
  PUBLIC quantmill::exchange
  PRIVATE fmt::fmt protobuf::libprotobuf-lite)
