quantmill_add_test(c_write quantmill::write quantmill::gguf)
