#include "program.h"

#include <fmt/core.h>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "commands/commands.h"
#include "quantmill/os/signals.h"
#include "quantmill/os/streams.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/text/choices.h"

namespace quantmill::cli {
namespace {

std::vector<Command> all_commands() {
  return {calibrate_command(), diff_command(),     eval_command(),  export_command(),
          hash_command(),      imatrix_command(),  info_command(),  merge_command(),
          meta_command(),      quantize_command(), split_command(), verify_command()};
}

/// The arguments as CLI11 takes them. As in llama.cpp, "_" may stand for "-" in a flag's name.
std::vector<std::string> reversed_arguments(const std::vector<std::string>& arguments) {
  std::vector<std::string> words(arguments.begin() + 1, arguments.end());
  for (std::string& word : words) {
    if (word == "--") break;
    // CLI11 has no long names with one dash.
    if (word == "-ngl") word = "--gpu-layers";
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
  }
  std::ranges::reverse(words);
  return words;
}

/// Parses the arguments, which may already read files, and does what they ask.
int parse_and_act(CLI::App& program, const Action& action, const Invocation& invocation) {
  try {
    program.parse(reversed_arguments(invocation.arguments));
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::kInvalidArgument, fmt::format("{}; see --help", error.what()));
  }
  if (action) return action(invocation);
  write_standard_error(program.help());
  return 1;
}

int dispatch(const std::vector<std::string>& arguments, const Means& means) {
  CLI::App program("Inspect, quantize and shard GGUF models.", "quantmill");
  program.set_version_flag("--version", "quantmill " QUANTMILL_VERSION);
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(34);

  // The program's own flags take no value, so the first word that is no flag names the command.
  const auto word = std::find_if(arguments.begin() + 1, arguments.end(),
                                 [](const std::string& text) { return !text.starts_with('-'); });
  std::vector<std::string_view> names;
  const CLI::App* chosen = &program;
  Action action;
  for (const Command& command : all_commands()) {
    CLI::App* app = program.add_subcommand(std::string(command.name), std::string(command.summary));
    app->footer(fmt::format("Examples:\n{}", command.examples));
    names.push_back(command.name);
    if (word == arguments.end() || *word != command.name) continue;
    chosen = app;
    action = command.define(*app);
  }
  program.footer("`quantmill COMMAND --help` describes a command, with examples.");
  if (!action && word != arguments.end() && word == arguments.begin() + 1) {
    throw unknown_word("command", *word, names);
  }

  const Invocation invocation{means, *chosen, arguments};
  try {
    return parse_and_act(program, action, invocation);
  } catch (const Error& error) {
    throw Error(error.code(), invocation.with_flags(error.what()));
  }
}

}  // namespace

int run_program(int argc, char** argv, const Means& means) {
  reserve_standard_streams();
  catch_signals();
  const int status = dispatch({argv, argv + argc}, means);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
  return status;
}

int report_failure(std::string_view cause) noexcept {
  write_standard_error(fmt::format("quantmill: {}\n", printable(cause)));
  return 1;
}

}  // namespace quantmill::cli
