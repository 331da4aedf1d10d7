# Makes bin/example-<name> of one source file, linked to the given targets.
function(quantmill_add_example name source)
  add_executable(example-${name} ${source})
  quantmill_configure(example-${name})
  set_target_properties(example-${name} PROPERTIES
    C_STANDARD 99
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(example-${name} PRIVATE ${ARGN})
  if(QUANTMILL_SANITIZE)
    # A sanitized library needs the C++ part of the sanitizers' runtime in the program.
    set_target_properties(example-${name} PROPERTIES LINKER_LANGUAGE CXX)
  endif()
endfunction()

quantmill_add_example(load load.cpp quantmill::gguf)
if(NOT QUANTMILL_LOADER_ONLY)
  quantmill_add_example(list-tensors list_tensors.c quantmill::quantmill)
  quantmill_add_example(llama llama.cpp quantmill::gguf quantmill::quant)
endif()
if(TARGET quantmill::write)
  quantmill_add_example(quantize quantize.c quantmill::write)
endif()

if(TARGET peer::ggml)
  quantmill_add_example(ggml-multiply ggml_multiply.c quantmill::quantmill peer::ggml-cpu peer::ggml)
endif()
