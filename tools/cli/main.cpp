#include <exception>

#include "program.h"

int main(int argc, char** argv) {
  try {
    return quantmill::cli::run_program(argc, argv);
  } catch (const std::exception& error) {
    return quantmill::cli::report_failure(error.what());
  }
}
