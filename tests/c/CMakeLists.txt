if(NOT QUANTMILL_LOADER_ONLY)
  # The test has its own copy of the C++ layers, which must not clash with the archive's.
  quantmill_add_test(c quantmill::static quantmill::gguf quantmill::quant)
endif()
if(TARGET quantmill::write)
  add_subdirectory(write)
endif()
