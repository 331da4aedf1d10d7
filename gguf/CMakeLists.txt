add_library(quantmill_gguf INTERFACE)
add_library(quantmill::gguf ALIAS quantmill_gguf)
target_include_directories(quantmill_gguf INTERFACE include)
target_link_libraries(quantmill_gguf INTERFACE quantmill::tensor)
