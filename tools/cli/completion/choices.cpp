#include "completion/choices.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <span>
#include <string_view>

#include "commands/commands.h"
#include "console/console_flags.h"
#include "quantmill/gguf/model.h"
#include "quantmill/quant/codec.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/presets.h"

namespace quantmill::cli {
namespace {

using ChoiceNames = std::vector<std::string>;

/// A command's words so far.
struct TypedLine {
  std::string_view command;
  std::vector<std::string> positionals = {};
  const CLI::Option* awaiting = nullptr;  ///< The flag whose value comes next.
  bool takes_flags = true;
};

TypedLine read_line(std::string_view command, const CLI::App& app,
                    std::span<const std::string> words) {
  TypedLine line{command};
  for (const std::string& word : words) {
    if (line.awaiting != nullptr) {
      line.awaiting = nullptr;
    } else if (!line.takes_flags || !word.starts_with('-')) {
      line.positionals.push_back(word);
    } else if (word == "--") {
      line.takes_flags = false;
    } else if (const CLI::Option* flag = app.get_option_no_throw(word)) {
      if (flag->get_items_expected_min() > 0) line.awaiting = flag;
    }
  }
  return line;
}

std::vector<Choice> flags_of(const CLI::App& app) {
  std::vector<Choice> flags;
  for (const CLI::Option* option : app.get_options()) {
    const std::string& help = option->get_description();
    for (const std::string& name : option->get_lnames())
      flags.push_back({"--" + name, help.substr(0, help.find('\n'))});
  }
  return flags;
}

/// The keys of the last model on the line. A shell inserts them as they are, so only plain ones.
ChoiceNames keys_on_line(const TypedLine& line) {
  const auto is_plain = [](unsigned char c) {
    return (c < 0x80 && std::isalnum(c) != 0) || c == '.' || c == '_' || c == '-';
  };
  const std::vector last_first(line.positionals.rbegin(), line.positionals.rend());
  for (const auto& word : last_first) {
    try {
      const Model model = Model::open(word);
      ChoiceNames keys;
      for (const Metadata::Entry& entry : model.metadata()) {
        if (std::ranges::all_of(entry.key, is_plain)) keys.push_back(entry.key);
      }
      return keys;
    } catch (const Error&) {
      continue;  // This word is no model.
    }
  }
  return {};
}

/// The words that a value of this name in the help may be.
ChoiceNames names_for(std::string_view value, const TypedLine& line) {
  ChoiceNames names;
  if (value == "KEY") {
    names = keys_on_line(line);
  } else if (value == "ACTION") {
    names = {"get", "set", "remove"};
  } else if (value == "SHELL") {
    names = {"bash", "zsh"};
  } else if (value == "FORM") {
    names.assign(kProgressForms.begin(), kProgressForms.end());
  } else if (value == "LEVEL") {
    for (const Effort effort : {Effort::kFast, Effort::kNormal, Effort::kBest})
      names.emplace_back(effort_name(effort));
  } else if (value == "PRESET") {
    for (const Preset& preset : presets()) names.emplace_back(preset.name);
  } else if (value == "TYPE" && line.command == "meta") {
    for (int type = 0; type <= static_cast<int>(ValueType::kF64); ++type) {
      if (static_cast<ValueType>(type) != ValueType::kArray)
        names.emplace_back(value_type_name(static_cast<ValueType>(type)));
    }
  } else if (value == "TYPE" && line.command == "export") {
    names = {"F32", "F16", "BF16"};
  } else if (value == "TYPE") {
    for (const TypeInfo& type : kGgufTypes) {
      if (type.kind != TypeKind::kInteger) names.emplace_back(type.name);
    }
  }
  return names;
}

/// Numbers and patterns are not completed. Any other value may be a path.
bool may_name_file(std::string_view value) {
  constexpr std::array kNoPaths{"N",       "SIZE", "BITS", "MiB",     "A,B",
                                "THREADS", "KEY",  "NAME", "PATTERN", "VALUE"};
  return std::ranges::none_of(kNoPaths, [&](std::string_view name) {
    return value.starts_with(name) &&
           (value.size() == name.size() || std::isalpha(value[name.size()]) == 0);
  });
}

/// Each may follow the last comma of what is typed.
NextWord value_choices(std::string_view value, const TypedLine& line, const std::string& typed) {
  const std::string list = typed.substr(0, typed.rfind(',') + 1);
  NextWord next;
  for (const std::string& name : names_for(value, line)) next.choices.push_back({list + name});
  next.may_be_file = next.choices.empty() && may_name_file(value);
  return next;
}

NextWord positional_choices(const CLI::App& app, const TypedLine& line, const std::string& typed) {
  const auto all = app.get_options([](const CLI::Option* it) { return it->get_positional(); });
  const std::size_t place = line.positionals.size();
  if (all.empty()) return {};
  const bool repeats = app.get_allow_extras() || all.back()->get_allow_extra_args();
  if (place >= all.size() && !repeats) return {};
  const std::string name = all[std::min(place, all.size() - 1)]->get_name(true);
  // These two leave open which word is which: an output may be left out, and models may be many.
  const bool may_skip = line.command == "quantize" && place == 1;
  const bool follows_model = line.command == "meta" && place >= 2;
  if (!may_skip && !follows_model) return value_choices(name, line, typed);
  NextWord next;
  if (follows_model || typed.size() > 1)
    next = value_choices(may_skip ? "PRESET" : "KEY", line, typed);
  next.may_be_file = true;
  return next;
}

NextWord all_choices(std::span<const std::string> before, const std::string& typed) {
  const std::size_t place = place_of_command(before);
  const std::vector<Command> commands = all_commands();
  CLI::App app;
  if (place == before.size()) {
    app.add_flag("--version")->description("Print the version");
    add_console_flags(app);
    const TypedLine line = read_line({}, app, before);
    if (line.awaiting != nullptr) return value_choices(line.awaiting->get_type_name(), line, typed);
    if (typed.starts_with('-')) return {flags_of(app)};
    NextWord next;
    for (const Command& command : commands)
      next.choices.push_back({std::string(command.name), std::string(command.summary)});
    return next;
  }

  const auto command = std::ranges::find(commands, before[place], &Command::name);
  if (command == commands.end()) return {};
  const Action owner_of_the_values = define_command(*command, app);
  const TypedLine line = read_line(command->name, app, before.subspan(place + 1));
  if (line.awaiting != nullptr) {
    const bool lists_types = line.awaiting->check_lname("allow-types");
    return value_choices(lists_types ? "TYPE" : line.awaiting->get_type_name(), line, typed);
  }
  if (line.takes_flags && typed.starts_with('-')) return {flags_of(app)};
  return positional_choices(app, line, typed);
}

}  // namespace

NextWord complete_words(std::vector<std::string> words) {
  std::string typed = words.back();
  words.pop_back();
  if (const std::size_t sign = typed.find('='); typed.starts_with("--") && sign != typed.npos) {
    words.push_back(typed.substr(0, sign));
    typed.erase(0, sign + 1);
  }
  NextWord next = all_choices(words, typed);
  std::erase_if(next.choices, [&](const Choice& choice) {
    return !equal_ignoring_case(std::string_view(choice.word).substr(0, typed.size()), typed);
  });
  return next;
}

}  // namespace quantmill::cli
