// --json, --progress and --quiet, which all commands have.
#pragma once

#include <CLI/App.hpp>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "console/console.h"

namespace quantmill::cli {

/// In the order of ProgressForm.
inline constexpr std::array<std::string_view, 3> kProgressForms{"auto", "json", "none"};

/// A command that reads --json itself keeps its own.
void add_console_flags(CLI::App& app);

/// What the words seem to ask for. It holds until they are parsed, so for a mistake in them too.
ConsoleMode apparent_console_mode(std::span<const std::string> words);

ConsoleMode parsed_console_mode(const CLI::App& app);

/// The place of the word that names the command, which these flags may precede, or else the end.
std::size_t place_of_command(std::span<const std::string> words);

}  // namespace quantmill::cli
