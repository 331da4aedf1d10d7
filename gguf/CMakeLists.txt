find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(gguf ${sources})
target_link_libraries(quantmill_gguf PUBLIC quantmill::tensor PRIVATE fmt::fmt)
