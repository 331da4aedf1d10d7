# llama.cpp, the judge of the tests and the peer of the benchmarks. Where it is found, this defines
# peer::ggml (libggml-base), and QUANTMILL_PEER_PREFIX holds its bin/, include/ and lib/.
set(QUANTMILL_PEER_PREFIX "$ENV{QUANTMILL_PEER}" CACHE PATH "Where llama.cpp b9222 is installed")

find_library(QUANTMILL_GGML_LIBRARY ggml-base HINTS ${QUANTMILL_PEER_PREFIX}/lib)
find_path(QUANTMILL_GGML_INCLUDE ggml.h HINTS ${QUANTMILL_PEER_PREFIX}/include)
if(QUANTMILL_GGML_LIBRARY AND QUANTMILL_GGML_INCLUDE)
  # A conda prefix also holds its own omp.h, libgomp, libstdc++ and OpenSSL, which would replace
  # the system's in any program that had the prefix on its search paths. Programs get a folder of
  # links to ggml's own files instead.
  set(peer_links ${PROJECT_BINARY_DIR}/peer)
  file(GLOB peer_files ${QUANTMILL_GGML_LIBRARY}*
       ${QUANTMILL_GGML_INCLUDE}/ggml*.h ${QUANTMILL_GGML_INCLUDE}/gguf.h)
  file(MAKE_DIRECTORY ${peer_links})
  foreach(file IN LISTS peer_files)
    cmake_path(GET file FILENAME name)
    file(CREATE_LINK ${file} ${peer_links}/${name} SYMBOLIC)
  endforeach()

  cmake_path(GET QUANTMILL_GGML_LIBRARY FILENAME name)
  add_library(peer::ggml SHARED IMPORTED)
  set_target_properties(peer::ggml PROPERTIES
    IMPORTED_LOCATION ${peer_links}/${name}
    INTERFACE_INCLUDE_DIRECTORIES ${peer_links})
elseif("$ENV{CI}" STREQUAL "true" AND QUANTMILL_PEER_PREFIX)
  message(FATAL_ERROR "libggml-base or ggml.h is missing from ${QUANTMILL_PEER_PREFIX}")
endif()
