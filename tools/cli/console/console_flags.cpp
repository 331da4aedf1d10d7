#include "console/console_flags.h"

#include <algorithm>

#include "quantmill/tools/text/choices.h"

namespace quantmill::cli {
namespace {

ProgressForm parse_progress_form(std::string_view word) {
  const std::span forms(kProgressForms);
  const auto form = std::ranges::find(forms, word);
  if (form == forms.end()) throw unknown_word("form of progress", word, kProgressForms);
  return static_cast<ProgressForm>(form - forms.begin());
}

}  // namespace

void add_console_flags(CLI::App& app) {
  if (app.get_option_no_throw("--json") == nullptr) {
    app.add_flag("--json")->description("Print one JSON object");
  }
  app.add_option("--progress")
      ->description("On standard error: auto (the default), json or none")
      ->type_name("FORM")
      ->take_last();
  app.add_flag("-q,--quiet")
      ->description("Print only errors, and what the command is asked to show");
}

ConsoleMode apparent_console_mode(std::span<const std::string> words) {
  ConsoleMode mode;
  for (std::size_t i = 0; i < words.size() && words[i] != "--"; ++i) {
    const std::string& word = words[i];
    mode.json |= word == "--json" || word == "--json=true";
    if (word == "--progress=json" || (i > 0 && words[i - 1] == "--progress" && word == "json"))
      mode.progress = ProgressForm::kJson;
  }
  return mode;
}

ConsoleMode parsed_console_mode(const CLI::App& app) {
  const auto is_set = [&](const std::string& flag) {
    const CLI::results_t& given = app.get_option(flag)->results();
    bool value = false;
    return !given.empty() && CLI::detail::lexical_cast(given.back(), value) && value;
  };
  const CLI::results_t& forms = app.get_option("--progress")->results();
  return {is_set("--json"), is_set("--quiet"),
          forms.empty() ? ProgressForm::kAuto : parse_progress_form(forms.back())};
}

std::size_t place_of_command(std::span<const std::string> words) {
  std::size_t place = 0;
  while (place < words.size() && words[place].starts_with('-'))
    place += words[place] == "--progress" ? 2 : 1;
  return std::min(place, words.size());
}

}  // namespace quantmill::cli
