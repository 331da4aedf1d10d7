"""The benchmark command, which runs quantmill and llama.cpp side by side."""
