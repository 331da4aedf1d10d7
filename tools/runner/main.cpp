// quantmill-calibrate: the command with libllama linked in. Commands that run a model start it.
#include "program.h"

int main(int argc, char** argv) {
  return quantmill::cli::run_program(argc, argv,
                                     {.calibrate = quantmill::calibrate,
                                      .evaluate = quantmill::evaluate,
                                      .join_calibrations = quantmill::join_calibrations});
}
