# One Google Benchmark program of every source file here. Its rows come in pairs with llama.cpp's.
if(NOT TARGET peer::ggml)
  message(STATUS "Not building the benchmarks: llama.cpp was not found (see scripts/build-llama)")
  return()
endif()

find_package(benchmark REQUIRED)
find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(quantmill_bench ${sources})
quantmill_configure(quantmill_bench)
set_target_properties(quantmill_bench PROPERTIES
  OUTPUT_NAME quantmill-bench
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(quantmill_bench PRIVATE QUANTMILL_DATA_DIR="${PROJECT_SOURCE_DIR}/data")
target_link_libraries(quantmill_bench PRIVATE
  quantmill::gguf quantmill::quant peer::ggml-cpu peer::ggml
  benchmark::benchmark fmt::fmt ${CMAKE_DL_LIBS})
