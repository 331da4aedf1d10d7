// quantmill-calibrate: the command with libllama linked in. `quantmill calibrate` starts it.
#include <exception>

#include "calibrate_command.h"
#include "program.h"

int main(int argc, char** argv) {
  try {
    quantmill::cli::calibrate_with(quantmill::calibrate);
    return quantmill::cli::run_program(argc, argv);
  } catch (const std::exception& error) {
    return quantmill::cli::report_failure(error.what());
  }
}
