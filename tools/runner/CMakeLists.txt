# The optional part that runs models: the library quantmill::calibrate and quantmill-calibrate.
set(QUANTMILL_LLAMA_PREFIX "$ENV{QUANTMILL_PEER}" CACHE PATH "Where llama.cpp is installed")
set(hints HINTS ${QUANTMILL_LLAMA_PREFIX} PATH_SUFFIXES include lib)
find_path(QUANTMILL_LLAMA_INCLUDE llama.h ${hints})
find_library(QUANTMILL_LLAMA_LIBRARY llama ${hints})
find_library(QUANTMILL_LLAMA_GGML ggml ${hints})
find_library(QUANTMILL_LLAMA_GGML_BASE ggml-base ${hints})
# One library with BLAS and LAPACK. That beside libllama is best, as the two then share threads.
find_library(QUANTMILL_LAPACK_LIBRARY NAMES mkl_rt openblas NAMES_PER_DIR ${hints})
if(NOT (QUANTMILL_LLAMA_INCLUDE AND QUANTMILL_LLAMA_LIBRARY AND QUANTMILL_LLAMA_GGML
        AND QUANTMILL_LLAMA_GGML_BASE AND QUANTMILL_LAPACK_LIBRARY))
  message(STATUS "quantmill-calibrate is not built: it needs libllama, and MKL or OpenBLAS")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
quantmill_add_layer(calibrate ${sources})
# A conda prefix has its own copies of many system headers, so it is searched last.
target_compile_options(quantmill_calibrate PRIVATE "SHELL:-idirafter ${QUANTMILL_LLAMA_INCLUDE}")
# Its C++ and OpenMP libraries may be newer than the system's, and libllama needs them. So the
# program is linked with the system's, and runs with the prefix's, which CMake would warn of.
cmake_path(GET QUANTMILL_LLAMA_LIBRARY PARENT_PATH llama_folder)
target_link_libraries(quantmill_calibrate
  PUBLIC quantmill::tools
  PRIVATE fmt::fmt OpenMP::OpenMP_CXX -Wl,--allow-shlib-undefined,-rpath,${llama_folder}
          -Wl,${QUANTMILL_LLAMA_LIBRARY},${QUANTMILL_LLAMA_GGML},${QUANTMILL_LLAMA_GGML_BASE}
          -Wl,${QUANTMILL_LAPACK_LIBRARY})

quantmill_add_program(quantmill_calibrate_program quantmill-calibrate main.cpp)
target_link_libraries(quantmill_calibrate_program PRIVATE quantmill::calibrate)
