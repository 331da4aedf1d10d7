// quantmill completion
#include <array>
#include <memory>

#include "commands/commands.h"
#include "completion/choices.h"
#include "completion/scripts.h"
#include "console/console.h"
#include "flags.h"
#include "quantmill/tools/text/choices.h"
#include "view/json.h"

namespace quantmill::cli {
namespace {

/// Bash makes a word of each "=" and ":", and this joins them to their neighbours again.
std::vector<std::string> rejoined(const std::vector<std::string>& pieces) {
  std::vector<std::string> words;
  bool follows_break = false;
  for (const std::string& piece : pieces) {
    const bool is_break = piece == "=" || piece == ":";
    if (words.empty() || !(is_break || follows_break)) words.emplace_back();
    words.back() += piece;
    follows_break = is_break;
  }
  return words;
}

/// For the scripts: whether files fit too, and then each choice with its help after a tab.
void print_choices(const NextWord& next) {
  if (console_mode().json) {
    Json words = Json::array();
    for (const Choice& choice : next.choices) words.push_back(choice.word);
    return print_json({{"choices", std::move(words)}, {"files", next.may_be_file}});
  }
  fmt::print("{}\n", next.may_be_file ? "files" : "words");
  for (const auto& [word, help] : next.choices)
    fmt::print("{}{}{}\n", word, help.empty() ? "" : "\t", help);
}

Action define_completion(CLI::App& app) {
  const auto shell = std::make_shared<std::string>();
  app.add_option("SHELL", *shell, "bash or zsh. The script passes a line to complete after --")
      ->required();
  allow_further_words(app);
  return [shell](const Invocation& invocation) {
    constexpr std::array<std::string_view, 2> kShells{"bash", "zsh"};
    const bool is_bash = *shell == kShells[0];
    if (!is_bash && *shell != kShells[1]) throw unknown_word("shell", *shell, kShells);
    const std::vector<std::string> words = further_words(invocation.command);
    const char* script = is_bash ? kBashCompletion : kZshCompletion;
    if (!words.empty()) {
      print_choices(complete_words(is_bash ? rejoined(words) : words));
    } else if (console_mode().json) {
      print_json({{"script", script}});
    } else {
      fmt::print("{}", script);
    }
    return 0;
  };
}

}  // namespace

Command completion_command() {
  return {"completion", "Print the script that completes these commands in a shell.",
          "  source <(quantmill completion bash)\n"
          "  quantmill completion zsh > ~/.zfunc/_quantmill",
          define_completion};
}

}  // namespace quantmill::cli
