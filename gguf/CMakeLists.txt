find_package(fmt REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(gguf ${sources})
target_link_libraries(quantmill_gguf PUBLIC quantmill::tensor PRIVATE fmt::fmt)
target_include_directories(quantmill_gguf PRIVATE src)
