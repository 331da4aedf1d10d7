#include "program.h"

int main(int argc, char** argv) { return quantmill::cli::run_program(argc, argv); }
