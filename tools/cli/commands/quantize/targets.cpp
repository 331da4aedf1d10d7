#include "commands/quantize/targets.h"

#include <fmt/core.h>

#include <CLI/StringTools.hpp>
#include <algorithm>
#include <climits>

#include "flags.h"
#include "quantmill/tensor/text.h"

namespace quantmill::cli {
namespace {

namespace fs = std::filesystem;

bool is_number(std::string_view word) {
  if (word.starts_with('-')) word.remove_prefix(1);
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Whether the word was meant as a preset, even if it is mistyped. A file can be given such a name
/// as "./q4".
bool looks_like_presets(const std::string& word) {
  if (word.find_first_of("./") != std::string::npos) return false;
  const std::size_t digit = word.find_first_of("0123456789");
  const auto starts_with = [&](std::string_view letters) {
    return digit != std::string::npos && equal_ignoring_case(word.substr(0, digit), letters);
  };
  const std::vector<std::string> items = comma_items(word);
  return (!items.empty() && find_preset(items.front()) != nullptr) ||
         std::ranges::any_of(std::array{"q", "iq", "tq", "f", "fp", "bf", "mxfp"}, starts_with);
}

/// llama-quantize names a file after an alias, unless the preset's own name was typed.
std::string_view default_label(const Preset& preset, std::string_view typed) {
  return preset.alias.empty() || !preset.widens.empty() || equal_ignoring_case(typed, preset.name)
             ? preset.name
             : preset.alias;
}

fs::path default_output(const fs::path& input, std::string_view label) {
  return input.parent_path() / fmt::format("ggml-model-{}.gguf", label);
}

/// Several models need a folder, and one takes a word for a folder only if it ends in a slash.
std::vector<Target> targets_of(const fs::path& input, const std::optional<fs::path>& output,
                               const std::vector<std::string>& names,
                               std::span<const Budget> budgets = {}) {
  std::vector<const Preset*> presets;
  presets.reserve(names.size());
  for (const std::string& name : names) presets.push_back(&parse_preset(name));
  std::vector<Target> targets = ladder_targets(input, output.value_or(""), presets, budgets);
  if (output && !output->empty() &&
      (!output->has_filename() ||
       (names.size() + budgets.size() > 1 && fs::is_directory(*output)))) {
    return targets;
  }
  if (output && targets.size() > 1) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("several {} need a folder as the output, such as out/, not {}",
                            budgets.empty() ? "presets" : "models", output->string()));
  }
  for (Target& target : targets) {
    const auto typed =
        static_cast<std::size_t>(std::ranges::find(presets, target.preset) - presets.begin());
    const std::string label = target.budget
                                  ? label_of(*target.budget)
                                  : std::string(default_label(*target.preset, names[typed]));
    target.output = output.value_or(default_output(input, label));
  }
  return targets;
}

}  // namespace

std::vector<std::string> comma_items(const std::string& list) {
  std::vector<std::string> items = CLI::detail::split(list, ',');
  for (std::string& item : items) CLI::detail::trim(item);
  std::erase(items, "");
  return items;
}

std::vector<std::string> target_items(const std::string& list) {
  std::vector<std::string> items = comma_items(list);
  if (items.empty()) items.push_back(list);
  return items;
}

QuantizeWords parse_quantize_words(const fs::path& input, std::span<const std::string> words,
                                   bool preset_is_optional) {
  const auto take = [&] {
    const std::string& word = words.front();
    words = words.subspan(1);
    return word;
  };
  // "q4 Q4_0" is a file and its preset, but "q4 8" is a mistyped preset and a number of threads.
  const bool starts_with_preset = !words.empty() && looks_like_presets(words[0]) &&
                                  (words.size() == 1 || (words.size() == 2 && is_number(words[1])));
  std::optional<fs::path> output;
  if (!words.empty() && !starts_with_preset) output = take();

  QuantizeWords result;
  if (preset_is_optional && output &&
      (words.empty() || (words.size() == 1 && is_number(words[0])))) {
    result.targets = {{*output, nullptr}};
  } else if (!words.empty()) {
    result.targets = targets_of(input, output, target_items(take()));
  } else {
    if (output && !output->has_extension() && !output->has_parent_path())
      parse_preset(output->string());
    throw Error(ErrorCode::kInvalidArgument, preset_is_optional
                                                 ? "OUTPUT is missing"
                                                 : "PRESET is missing; Q4_K_M is a common one");
  }
  if (!words.empty()) result.threads = parse_count("THREADS", take(), INT_MIN);
  return result;
}

QuantizeWords parse_budget_words(const fs::path& input, std::span<const std::string> words,
                                 std::span<const Budget> budgets) {
  QuantizeWords result;
  if (!words.empty() && is_number(words.back())) {
    result.threads = parse_count("THREADS", words.back(), INT_MIN);
    words = words.first(words.size() - 1);
  }
  std::optional<fs::path> output;
  if (!words.empty() && (words.size() > 1 || !looks_like_presets(words[0]))) {
    output = words[0];
    words = words.subspan(1);
  }
  // A preset beside a size could be meant as one model, so only a folder says that they are two.
  const bool is_folder =
      output && !output->empty() && (!output->has_filename() || fs::is_directory(*output));
  if (words.size() > 1 || (words.size() == 1 && !is_folder)) {
    throw Error(
        ErrorCode::kInvalidArgument,
        fmt::format("a size target takes the place of a preset; leave out \"{}\", or give a "
                    "folder as the output for a model of each",
                    words.back()));
  }
  result.targets = targets_of(
      input, output, words.empty() ? std::vector<std::string>{} : target_items(words[0]), budgets);
  return result;
}

}  // namespace quantmill::cli
