quantmill_add_test(tensor quantmill::tensor quantmill::gguf)
