find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(exchange ${sources})
target_link_libraries(quantmill_exchange PUBLIC quantmill::tensor PRIVATE fmt::fmt)
