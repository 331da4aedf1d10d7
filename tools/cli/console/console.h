// What the program says besides a command's answer, to people or to a harness: warnings, errors and
// the frame of the one JSON object. It is global, as the streams are.
#pragma once

#include <cstdint>
#include <string_view>

#include "quantmill/tensor/error.h"

namespace quantmill::cli {

enum class ProgressForm : std::uint8_t {
  kAuto,  ///< A bar on a terminal, and now and then a line in a log.
  kJson,  ///< All of standard error is then JSON, an object on each line.
  kNone,
};

struct ConsoleMode {
  bool json = false;
  bool quiet = false;
  ProgressForm progress = ProgressForm::kAuto;
};

const ConsoleMode& console_mode();

/// From now on the program explains its end, even if a signal or a library brings that about.
void open_console(const ConsoleMode& mode);

void set_console_mode(const ConsoleMode& mode);

/// One line on standard error, unless it is quiet, and an item of the object's `warnings`. The text
/// may come from a file.
void print_warning(std::string_view text);

/// One line on standard error, for a failure that the command goes on after. The first is the
/// object's `error`.
void print_error(const Error& error);

/// Prints the object, if one is wanted, and returns the exit status: 1 after any error. Throws kIo
/// if standard output has not taken all that it was given.
int close_console();

/// The same after the exception that is being handled.
int report_failure() noexcept;

}  // namespace quantmill::cli
