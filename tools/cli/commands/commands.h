// The program's commands. A new one is a file here, a line below and a line in program.cpp's table.
#pragma once

#include <CLI/App.hpp>
#include <functional>
#include <string_view>
#include <vector>

#include "invocation.h"

namespace quantmill::cli {

/// Does a command's work once its arguments are parsed, and returns the exit status. An exception
/// becomes one line on standard error and status 1.
using Action = std::function<int(const Invocation&)>;

struct Command {
  std::string_view name;
  std::string_view summary;
  std::string_view examples;        ///< Lines for the end of its help.
  Action (*define)(CLI::App& app);  ///< Adds the command's arguments to `app`.
};

/// In the order of the help.
std::vector<Command> all_commands();

/// Gives `app` the command's arguments and the flags that all commands have.
Action define_command(const Command& command, CLI::App& app);

Command calibrate_command();
Command completion_command();
Command diff_command();
Command eval_command();
Command export_command();
Command hash_command();
Command imatrix_command();
Command info_command();
Command merge_command();
Command meta_command();
Command quantize_command();
Command report_command();
Command split_command();
Command verify_command();

}  // namespace quantmill::cli
