add_executable(tensor-data-relay relay.cpp)
quantmill_configure(tensor-data-relay)
target_link_libraries(tensor-data-relay PRIVATE quantmill::protobuf)
set_target_properties(tensor-data-relay PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
