# The current llama.cpp, the judge of the tests and the peer of the benchmarks. Where it is found,
# this defines peer::ggml (libggml-base), peer::ggml-cpu and peer::llama.
set(QUANTMILL_PEER_PREFIX "$ENV{QUANTMILL_PEER}" CACHE PATH
    "Where scripts/build-llama installed llama.cpp")

if(QUANTMILL_PEER_PREFIX AND EXISTS ${QUANTMILL_PEER_PREFIX}/include/llama.h)
  function(quantmill_import_peer name library)
    add_library(peer::${name} SHARED IMPORTED)
    set_target_properties(peer::${name} PROPERTIES
      IMPORTED_LOCATION ${QUANTMILL_PEER_PREFIX}/lib/lib${library}${CMAKE_SHARED_LIBRARY_SUFFIX}
      INTERFACE_INCLUDE_DIRECTORIES ${QUANTMILL_PEER_PREFIX}/include)
  endfunction()
  quantmill_import_peer(ggml ggml-base)
  quantmill_import_peer(ggml-cpu ggml-cpu)
  quantmill_import_peer(llama llama)
elseif("$ENV{CI}" STREQUAL "true" AND QUANTMILL_PEER_PREFIX)
  message(FATAL_ERROR "llama.cpp is missing from ${QUANTMILL_PEER_PREFIX}")
endif()
