# llama.cpp, the judge of the tests and the peer of the benchmarks. Where it is found, this defines
# peer::ggml (libggml-base), and QUANTMILL_PEER_PREFIX holds its bin/, include/ and lib/.
set(QUANTMILL_PEER_PREFIX "$ENV{QUANTMILL_PEER}" CACHE PATH "Where llama.cpp b9222 is installed")

find_library(QUANTMILL_GGML_LIBRARY ggml-base HINTS ${QUANTMILL_PEER_PREFIX}/lib)
find_path(QUANTMILL_GGML_INCLUDE ggml.h HINTS ${QUANTMILL_PEER_PREFIX}/include)
if(QUANTMILL_GGML_LIBRARY AND QUANTMILL_GGML_INCLUDE)
  add_library(peer::ggml SHARED IMPORTED)
  set_target_properties(peer::ggml PROPERTIES
    IMPORTED_LOCATION ${QUANTMILL_GGML_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${QUANTMILL_GGML_INCLUDE})
endif()
