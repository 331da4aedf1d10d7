#include "program.h"

#include <fmt/core.h>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <span>

#include "commands/commands.h"
#include "console/console.h"
#include "console/console_flags.h"
#include "quantmill/os/program.h"
#include "quantmill/os/streams.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tools/text/choices.h"
#include "view/json.h"

namespace quantmill::cli {
namespace {

constexpr std::size_t kHelpColumn = 34;

/// The arguments as CLI11 takes them. As in llama.cpp, "_" may stand for "-" in a flag's name.
std::vector<std::string> reversed_arguments(std::vector<std::string> words) {
  for (std::string& word : words) {
    if (word == "--") break;
    // CLI11 has no long names with one dash.
    if (word == "-ngl") word = "--gpu-layers";
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
  }
  std::ranges::reverse(words);
  return words;
}

/// Parses the arguments, which may already read files. Returns false if they only asked for the
/// help or the version.
bool parse_arguments(CLI::App& app, const std::vector<std::string>& words) {
  app.allow_windows_style_options(false);  // There, CLI11 would take "/x" for a flag.
  try {
    app.parse(reversed_arguments(words));
    return true;
  } catch (const CLI::CallForHelp&) {
    console_mode().json ? print_json({{"help", app.help()}}) : fmt::print("{}", app.help());
  } catch (const CLI::CallForVersion& version) {
    if (!console_mode().json) fmt::print("{}\n", version.what());
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::kInvalidArgument, fmt::format("{}; see --help", error.what()));
  }
  return false;
}

int answer_without_command(const std::vector<std::string>& words) {
  CLI::App program("Inspect, quantize and shard GGUF models.", "quantmill");
  program.get_formatter()->column_width(kHelpColumn);
  program.set_version_flag("--version", "quantmill " QUANTMILL_VERSION);
  add_console_flags(program);
  for (const Command& command : all_commands())
    program.add_subcommand(std::string(command.name), std::string(command.summary));
  program.footer("`quantmill COMMAND --help` describes a command, with examples.");
  if (!parse_arguments(program, words)) return 0;
  if (console_mode().json || console_mode().progress == ProgressForm::kJson)
    throw Error(ErrorCode::kInvalidArgument, "no command was given; see --help");
  write_to_stream(Stream::kError, program.help());
  return 1;
}

Command command_named(std::string_view word) {
  std::vector<std::string_view> names;
  for (const Command& command : all_commands()) {
    if (command.name == word) return command;
    names.push_back(command.name);
  }
  throw unknown_word("command", word, names);
}

int dispatch(const std::vector<std::string>& arguments, const Means& means) {
  std::vector<std::string> words(arguments.begin() + 1, arguments.end());
  const std::size_t place = place_of_command(words);
  if (place == words.size() || words[0] == "--version") return answer_without_command(words);
  const Command command = command_named(words[place]);
  words.erase(words.begin() + static_cast<std::ptrdiff_t>(place));

  CLI::App app(std::string(command.summary), fmt::format("quantmill {}", command.name));
  app.get_formatter()->column_width(kHelpColumn);
  app.footer(fmt::format("Examples:\n{}", command.examples));
  const Action action = define_command(command, app);
  const Invocation invocation{means, app, arguments};
  try {
    if (!parse_arguments(app, words)) return 0;
    set_console_mode(parsed_console_mode(app));
    return action(invocation);
  } catch (const Error& error) {
    throw Error(error.code(), invocation.with_flags(error.what()));
  }
}

}  // namespace

std::vector<Command> all_commands() {
  return {calibrate_command(), completion_command(), diff_command(),     eval_command(),
          export_command(),    hash_command(),       imatrix_command(),  info_command(),
          merge_command(),     meta_command(),       quantize_command(), report_command(),
          split_command(),     verify_command()};
}

Action define_command(const Command& command, CLI::App& app) {
  Action action = command.define(app);
  add_console_flags(app);
  return action;
}

int run_program(int argc, char** argv, const Means& means) noexcept {
  reserve_standard_streams();
  try {
    try {
      const std::vector<std::string> arguments = command_line_of(argc, argv);
      open_console(apparent_console_mode(std::span(arguments).subspan(1)));
      const int status = dispatch(arguments, means);
      return std::max(close_console(), status);
    } catch (const std::exception& error) {
      if (means.on_failure) means.on_failure(error);
      throw;
    }
  } catch (...) {
    return report_failure();
  }
}

}  // namespace quantmill::cli
