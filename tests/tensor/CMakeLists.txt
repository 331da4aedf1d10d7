quantmill_add_test(tensor quantmill::tensor quantmill::gguf)
if(WIN32)
  target_link_options(tensor_test PRIVATE LINKER:--build-id)
endif()
