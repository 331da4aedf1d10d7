quantmill_add_test(gguf quantmill::gguf)
