// The program around the commands.
#pragma once

#include <string_view>

namespace quantmill::cli {

/// Runs the command that the arguments name, and returns its exit status. Failures are thrown.
int run_program(int argc, char** argv);

/// The `argv` that run_program() was given.
char* const* program_arguments() noexcept;

/// Prints one line on standard error, and returns the exit status of a failure.
int report_failure(std::string_view cause) noexcept;

}  // namespace quantmill::cli
