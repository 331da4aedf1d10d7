// How a command joins the program.
#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <string_view>

namespace quantmill::cli {

/// Does a command's work once its arguments are parsed, and returns the exit status. An exception
/// becomes one line on standard error and status 1.
using Action = std::function<int()>;

/// A constant of this type, in the command's own file, adds the command to the program.
struct Command {
  /// `define` adds the command's arguments to `app`. `examples` are lines for the end of its help.
  Command(std::string_view name, std::string_view summary, std::string_view examples,
          Action (*define)(CLI::App& app));
};

}  // namespace quantmill::cli
