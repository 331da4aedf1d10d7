#include "program.h"

#include <fmt/core.h>

#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <map>
#include <system_error>

#include "command.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/text/choices.h"
#include "signals.h"

namespace quantmill::cli {
namespace {

char** given_arguments = nullptr;

struct Definition {
  std::string_view summary;
  std::string_view examples;
  Action (*define)(CLI::App&);
};

std::map<std::string_view, Definition>& definitions() {
  static std::map<std::string_view, Definition> all;
  return all;
}

/// The arguments as CLI11 takes them. As in llama.cpp, "_" may stand for "-" in a flag's name.
std::vector<std::string> reversed_arguments(int argc, char** argv) {
  std::vector<std::string> words(argv + 1, argv + argc);
  for (std::string& word : words) {
    if (word == "--") break;
    if (word.starts_with("--")) std::replace(word.begin(), std::ranges::find(word, '='), '_', '-');
  }
  std::ranges::reverse(words);
  return words;
}

int dispatch(int argc, char** argv) {
  CLI::App program("Inspect, quantize and shard GGUF models.", "quantmill");
  program.set_version_flag("--version", "quantmill " QUANTMILL_VERSION);
  program.require_subcommand(0, 1);
  program.get_formatter()->column_width(34);

  std::vector<std::string_view> names;
  std::map<const CLI::App*, Action> actions;
  for (const auto& [name, definition] : definitions()) {
    CLI::App* app = program.add_subcommand(std::string(name), std::string(definition.summary));
    app->footer(fmt::format("Examples:\n{}", definition.examples));
    actions[app] = definition.define(*app);
    names.push_back(name);
  }
  program.footer("`quantmill COMMAND --help` describes a command, with examples.");

  if (argc > 1 && argv[1][0] != '-' && !definitions().contains(argv[1])) {
    throw unknown_word("command", argv[1], names);
  }
  try {
    program.parse(reversed_arguments(argc, argv));
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorCode::kInvalidArgument, fmt::format("{}; see --help", error.what()));
  }
  if (program.get_subcommands().empty()) {
    fmt::print(stderr, "{}", program.help());
    return 1;
  }
  return actions.at(program.get_subcommands().front())();
}

}  // namespace

Command::Command(std::string_view name, std::string_view summary, std::string_view examples,
                 Action (*define)(CLI::App&)) {
  definitions().emplace(name, Definition{summary, examples, define});
}

char* const* program_arguments() noexcept { return given_arguments; }

int run_program(int argc, char** argv) {
  given_arguments = argv;
  catch_signals();
  const int status = dispatch(argc, argv);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  }
  return status;
}

int report_failure(std::string_view cause) noexcept {
  std::fprintf(stderr, "quantmill: %s\n", printable(cause).c_str());
  return 1;
}

}  // namespace quantmill::cli
