// What a running command is given.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "program.h"
#include "view/stopwatch.h"

namespace quantmill::cli {

struct Invocation {
  const Means& means;
  const CLI::App& command;
  std::vector<std::string> arguments;  ///< The whole command line, with the program's name.
  Stopwatch since_start = {};

  /// The library names an option in backticks, as Python spells it. This is `text` with the
  /// command's flags for those that it has: "`tensor_types`" becomes "--tensor-type". Errors that
  /// a command throws pass through it by themselves.
  std::string with_flags(std::string_view text) const;

  /// Prints one line on standard error, with flags. The text may come from a file.
  void warn(std::string_view text) const;

  /// Prints an error likewise. The command goes on, and will end with status 1.
  void fail(const Error& error) const;
};

}  // namespace quantmill::cli
