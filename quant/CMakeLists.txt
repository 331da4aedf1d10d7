add_library(quantmill_quant INTERFACE)
add_library(quantmill::quant ALIAS quantmill_quant)
target_include_directories(quantmill_quant INTERFACE include)
target_link_libraries(quantmill_quant INTERFACE quantmill::tensor)
