option(QUANTMILL_PROTOBUF "Build quantmill::protobuf, for the TensorData message" OFF)

find_package(fmt REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(exchange ${sources})
target_link_libraries(quantmill_exchange
  PUBLIC quantmill::tensor
  PRIVATE fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

if(QUANTMILL_PROTOBUF)
  add_subdirectory(protobuf)
endif()
