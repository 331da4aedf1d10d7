// quantmill meta
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <set>
#include <sstream>

#include "commands/commands.h"
#include "commands/meta/key_changes.h"
#include "commands/path_words.h"
#include "flags.h"
#include "quantmill/os/streams.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/diff.h"
#include "quantmill/tools/edit.h"
#include "quantmill/tools/text/choices.h"
#include "quantmill/tools/text/key_names.h"
#include "view/model_json.h"

namespace quantmill::cli {
namespace {

struct MetaArguments {
  std::string action;
  std::vector<std::string> words;  ///< Files, the key, and perhaps a value.
  std::optional<std::string> value_file;
  std::string type;
  std::vector<std::string> further_sets;
  std::vector<std::string> further_removals;
  std::string output;
  RunFlags run;
};

struct KeySetting {
  std::string key;
  std::string text;
  std::string type = {};
  std::optional<std::string> file = {};  ///< Where the text came from.
};

struct MetaEdits {
  std::optional<KeySetting> first;
  std::vector<std::string> removals;
  std::vector<KeySetting> further;
};

struct EditedModel {
  std::string file;
  Model model;
};

Error meta_usage(std::string_view text) { return {ErrorCode::kInvalidArgument, text}; }

void print_value(const Value& value) {
  if (value.type() == ValueType::kArray)
    return fmt::print("{}", json_text(value_json(value, SIZE_MAX)["value"]));
  if (value.type() != ValueType::kString) return fmt::print("{}\n", value.to_string());
  // A pipe gets the exact bytes, so that a template can be saved, edited and set again.
  const auto text = value.as<std::string>();
  if (!is_terminal(Stream::kOutput)) return fmt::print("{}", text);
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) fmt::print("{}\n", printable(line));
}

void get_metadata(const MetaArguments& arguments) {
  if (!arguments.further_sets.empty() || !arguments.further_removals.empty() ||
      !arguments.output.empty()) {
    throw meta_usage("get changes nothing and writes no file");
  }
  if (arguments.words.size() > 2)
    throw meta_usage("get takes one model, and only set takes a value");
  const std::string& file = arguments.words[0];
  const std::string& key = arguments.words[1];
  const Model model = Model::open(file);
  const Value* value = model.metadata().find(key);
  if (value == nullptr) throw unknown_key(key, model.metadata()).within(file);
  if (!arguments.run.json) return print_value(*value);
  Json result = {{"file", file}, {"key", key}};
  result.update(value_json(*value, SIZE_MAX));
  print_json(std::move(result));
}

bool is_model_name(const std::filesystem::path& word) {
  return equal_ignoring_case(word.extension().string(), ".gguf");
}

/// Takes the key and the value off the words, which leaves the files.
MetaEdits take_edits(MetaArguments& arguments, bool sets) {
  std::vector<std::string>& words = arguments.words;
  const auto take_last = [&] {
    std::string word = std::move(words.back());
    words.pop_back();
    return word;
  };
  const bool has_value = sets && !arguments.value_file;
  if (has_value && words.size() < 3) throw meta_usage("set needs a VALUE or --from-file");
  std::string text = has_value ? take_last() : "";
  const std::string key = take_last();
  // With a word too few a model would pass for the key, and with one too many the key for a model.
  if (is_model_name(key)) {
    throw meta_usage(fmt::format("\"{}\" is a model where the KEY should be{}", key,
                                 has_value ? "; set needs a KEY, and a VALUE or --from-file" : ""));
  }
  if (words.size() > 1 && !is_model_name(words.back()) && !std::filesystem::exists(words.back())) {
    throw meta_usage(fmt::format("there is no file \"{}\"; if that is the KEY, {}", words.back(),
                                 !sets       ? "only set takes a value"
                                 : has_value ? "quote the VALUE as one word"
                                             : "--from-file excludes a VALUE"));
  }

  MetaEdits edits;
  edits.removals = arguments.further_removals;
  if (arguments.value_file) text = read_text_file(*arguments.value_file);
  if (sets) edits.first = {key, std::move(text), arguments.type, arguments.value_file};
  if (!sets) edits.removals.insert(edits.removals.begin(), key);
  for (const std::string& pair : arguments.further_sets) {
    const std::size_t sign = pair.find('=');
    if (sign == std::string::npos)
      throw meta_usage(fmt::format("--set: \"{}\" is not KEY=VALUE", pair));
    edits.further.push_back({pair.substr(0, sign), pair.substr(sign + 1)});
  }
  return edits;
}

/// Each once, however many of its shards are named.
std::vector<EditedModel> open_each_model(const std::vector<std::string>& files) {
  std::set<std::filesystem::path> seen;
  std::vector<EditedModel> models;
  for (const std::string& file : files) {
    if (seen.contains(entry_of(file))) continue;
    models.push_back({file, Model::open(file)});
    for (const Shard& shard : models.back().model.shards()) seen.insert(entry_of(shard.name));
  }
  return models;
}

/// A key to remove may be absent from some models, so that a command that was cut short can be
/// given again.
void check_removals(const std::vector<EditedModel>& models, const MetaEdits& edits) {
  for (const std::string& key : edits.removals) {
    const auto has_it = [&](const EditedModel& it) { return it.model.metadata().contains(key); };
    if (std::ranges::none_of(models, has_it) && !(edits.first && edits.first->key == key))
      throw unknown_key(key, models[0].model.metadata()).within(models[0].file);
  }
}

/// Adds to `changes` what became of each key that the edits name.
Metadata apply_edits(const Metadata& before, const MetaEdits& edits,
                     std::vector<KeyDiff>& changes) {
  Metadata after = before;
  std::vector<std::string> keys;
  const auto set = [&](const KeySetting& setting) {
    try {
      set_from_text(after, setting.key, setting.text, setting.type);
    } catch (const Error& error) {
      throw setting.file ? error.within(*setting.file) : error;
    }
    keys.push_back(setting.key);
  };
  if (edits.first) set(*edits.first);
  for (const std::string& key : edits.removals) {
    if (after.erase(key)) keys.push_back(key);
  }
  std::ranges::for_each(edits.further, set);

  const auto value_in = [](const Metadata& metadata, const std::string& key) {
    return metadata.contains(key) ? std::optional(metadata.at(key)) : std::nullopt;
  };
  std::set<std::string_view> seen;
  for (const std::string& key : keys) {
    if (seen.insert(key).second && (before.contains(key) || after.contains(key))) {
      changes.push_back({key, value_in(before, key), value_in(after, key)});
    }
  }
  return after;
}

/// Each hint takes a pass over all keys, and only a program adds more keys than this at once.
constexpr int kMostKeysHinted = 16;

void warn_of_near_keys(const std::vector<KeyDiff>& changes, const Metadata& after, Plan& plan) {
  int hinted = 0;
  for (const KeyDiff& change : changes) {
    if (change.before || ++hinted > kMostKeysHinted) continue;
    // Where the near key is removed in the same pass, it is being renamed.
    Metadata others = after;
    others.erase(change.key);
    if (const std::vector meant = keys_near(change.key, others); !meant.empty()) {
      plan.warnings.push_back(fmt::format("the key \"{}\" is new; did you mean {}?", change.key,
                                          fmt::join(meant, " or ")));
    }
  }
}

std::filesystem::path output_for(const EditedModel& edited, const std::filesystem::path& output) {
  if (!names_folder(output)) return output;
  if (edited.model.shards().size() > 1) return prefix_of_shards(edited.file, output);
  return output / std::filesystem::path(edited.file).filename();
}

/// Whether an edit in place has nothing to do. What an earlier run has left takes a run to clear.
bool is_already_edited(const Model& model, const Metadata& after) {
  Output in_place;
  in_place.name = model.shards().front().name;
  return after == model.metadata() && !std::filesystem::exists(in_place.partial_folder());
}

int edit_metadata(const Invocation& invocation, MetaArguments& arguments, bool sets) {
  const MetaEdits edits = take_edits(arguments, sets);
  const std::vector<EditedModel> models = open_each_model(arguments.words);
  if (models.size() > 1 && !arguments.output.empty() && !names_folder(arguments.output))
    throw meta_usage("with several models, --output must be a FOLDER/");
  check_removals(models, edits);

  std::vector<Plan> plans;
  std::vector<ModelChanges> all_changes;
  for (const EditedModel& edited : models) {
    EditOptions options{output_for(edited, arguments.output), arguments.run.force};
    if (arguments.value_file) options.other_inputs.emplace_back(*arguments.value_file);
    std::vector<KeyDiff>& changes = all_changes.emplace_back(ModelChanges{edited.file}).keys;
    const Metadata& before = edited.model.metadata();
    Metadata after;
    try {
      after = apply_edits(before, edits, changes);
    } catch (const Error& error) {
      throw models.size() > 1 ? error.within(edited.file) : error;
    }
    if (arguments.output.empty() && is_already_edited(edited.model, after)) continue;
    warn_of_near_keys(changes, after, plans.emplace_back(plan_edit(edited.model, after, options)));
  }
  return execute_in_turn(invocation, std::move(plans), arguments.run,
                         changes_text(all_changes, arguments.run.dry_run),
                         [&](Json& whole) { whole["changes"] = changes_json(all_changes); });
}

int meta(const Invocation& invocation, MetaArguments& arguments) {
  const auto is = [&](std::string_view action) {
    return equal_ignoring_case(arguments.action, action);
  };
  std::ranges::move(further_words(invocation.command), std::back_inserter(arguments.words));
  if (!is("get") && !is("set") && !is("remove")) {
    constexpr std::string_view kActions[] = {"get", "set", "remove"};
    throw unknown_word("action", arguments.action, kActions);
  }
  if (!is("set") && arguments.value_file) throw meta_usage("only set takes a value");
  if (!is("get")) return edit_metadata(invocation, arguments, is("set"));
  get_metadata(arguments);
  return 0;
}

Action define_meta(CLI::App& app) {
  const auto arguments = std::make_shared<MetaArguments>();
  app.add_option("ACTION", arguments->action, "get, set or remove")->required();
  // There may be several files, so which word is which is decided later.
  const auto add_word = [&](const std::string& name, const std::string& help) {
    return app.add_option_function<std::string>(
        name, [arguments](const std::string& word) { arguments->words.push_back(word); }, help);
  };
  add_word("FILE", "A GGUF file or any shard of a set; several for set and remove")->required();
  add_word("KEY", "Such as general.name")->required();
  add_word("VALUE", "For set. An array is written as in JSON");
  allow_further_words(app);
  add_valued(app, "--from-file", "FILE", "Take the value from a text file",
             [arguments](const std::string& path) { arguments->value_file = path; });
  app.add_option("--type", arguments->type,
                 "Such as u32, f32, bool or string[]. Default: the key's own")
      ->type_name("TYPE");
  add_valued(app, "--set", "KEY=VALUE", "Set a further key in the same pass",
             [arguments](const std::string& text) { arguments->further_sets.push_back(text); });
  add_valued(app, "--remove", "KEY", "Remove a further key in the same pass",
             [arguments](const std::string& key) { arguments->further_removals.push_back(key); });
  app.add_option("-o,--output", arguments->output,
                 "Write a copy, or copies in FOLDER/, and leave FILE as it is")
      ->type_name("FILE");
  add_run_flags(app, arguments->run, "Replace the --output file if it exists");
  return [arguments](const Invocation& invocation) { return meta(invocation, *arguments); };
}

}  // namespace

Command meta_command() {
  return {"meta", "Get, set or remove a metadata key.",
          "  quantmill meta get model.gguf tokenizer.chat_template > template.jinja\n"
          "  quantmill meta set quants/*.gguf tokenizer.chat_template --from-file template.jinja\n"
          "  quantmill meta set model.gguf llama.context_length 8192 --set general.name=Mine\n"
          "  quantmill meta remove model.gguf general.url -o clean.gguf",
          define_meta};
}

}  // namespace quantmill::cli
