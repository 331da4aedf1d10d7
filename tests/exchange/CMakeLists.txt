if(NOT TARGET quantmill::exchange)
  return()
endif()

quantmill_add_test(exchange quantmill::exchange quantmill::gguf)
if(TARGET quantmill::protobuf)
  add_subdirectory(relay)
endif()
