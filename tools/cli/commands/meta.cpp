// quantmill meta
#include <fmt/core.h>

#include <memory>
#include <sstream>

#include "commands/commands.h"
#include "flags.h"
#include "quantmill/os/streams.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/edit.h"
#include "quantmill/tools/text/choices.h"
#include "view/model_json.h"

namespace quantmill::cli {
namespace {

struct MetaArguments {
  std::string action;
  std::string file;
  std::string key;
  std::optional<std::string> value;
  std::optional<std::string> value_file;
  std::string type;
  std::vector<std::string> further_sets;
  std::vector<std::string> further_removals;
  std::string output;
  RunFlags run;
};

const Value& value_of(const Metadata& metadata, const std::string& key, const std::string& file) {
  if (const Value* value = metadata.find(key)) return *value;
  std::vector<std::string_view> keys;
  for (const Metadata::Entry& entry : metadata) keys.emplace_back(entry.key);
  throw Error(ErrorCode::kNotFound, unknown_word("key", key, keys).what()).within(file);
}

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

int edit_metadata(const Invocation& invocation, const MetaArguments& arguments, bool sets) {
  const Model model = Model::open(arguments.file);
  EditOptions options{arguments.output, arguments.run.force};
  Metadata metadata = model.metadata();
  const auto remove = [&](const std::string& key) {
    value_of(metadata, key, arguments.file);
    metadata.erase(key);
  };

  if (!sets) {
    remove(arguments.key);
  } else if (arguments.value) {
    set_from_text(metadata, arguments.key, *arguments.value, arguments.type);
  } else {
    const std::string text = read_text_file(*arguments.value_file);
    try {
      set_from_text(metadata, arguments.key, text, arguments.type);
    } catch (const Error& error) {
      throw error.within(*arguments.value_file);
    }
    options.other_inputs.emplace_back(*arguments.value_file);
  }
  for (const std::string& key : arguments.further_removals) remove(key);
  for (const std::string& text : arguments.further_sets) {
    const std::size_t sign = text.find('=');
    if (sign == std::string::npos) {
      throw Error(ErrorCode::kInvalidArgument, fmt::format("--set: \"{}\" is not KEY=VALUE", text));
    }
    set_from_text(metadata, text.substr(0, sign), text.substr(sign + 1));
  }
  return execute(invocation, plan_edit(model, metadata, options), arguments.run);
}

int meta(const Invocation& invocation, const MetaArguments& arguments) {
  const auto is = [&](std::string_view action) {
    return equal_ignoring_case(arguments.action, action);
  };
  if (!is("get") && !is("set") && !is("remove")) {
    constexpr std::string_view kActions[] = {"get", "set", "remove"};
    throw unknown_word("action", arguments.action, kActions);
  }
  if (is("set") != (arguments.value || arguments.value_file)) {
    throw Error(ErrorCode::kInvalidArgument,
                is("set") ? "set needs a VALUE or --from-file" : "only set takes a value");
  }
  if (!is("get")) return edit_metadata(invocation, arguments, is("set"));
  if (!arguments.further_sets.empty() || !arguments.further_removals.empty() ||
      !arguments.output.empty()) {
    throw Error(ErrorCode::kInvalidArgument, "get changes nothing and writes no file");
  }
  const Model model = Model::open(arguments.file);
  const Value& value = value_of(model.metadata(), arguments.key, arguments.file);
  if (arguments.run.json) {
    Json result = {{"file", arguments.file}, {"key", arguments.key}};
    result.update(value_json(value, SIZE_MAX));
    print_json(std::move(result));
  } else {
    print_value(value);
  }
  return 0;
}

Action define_meta(CLI::App& app) {
  const auto arguments = std::make_shared<MetaArguments>();
  app.add_option("ACTION", arguments->action, "get, set or remove")->required();
  app.add_option("FILE", arguments->file, "A GGUF file or any shard of a set")->required();
  app.add_option("KEY", arguments->key, "Such as general.name")->required();
  CLI::Option* value = app.add_option_function<std::string>(
      "VALUE", [arguments](const std::string& text) { arguments->value = text; },
      "For set. An array is written as in JSON");
  add_valued(app, "--from-file", "FILE", "Take the value from a text file",
             [arguments](const std::string& path) { arguments->value_file = path; })
      ->excludes(value);
  app.add_option("--type", arguments->type,
                 "Such as u32, f32, bool or string[]. Default: the key's own")
      ->type_name("TYPE");
  add_valued(app, "--set", "KEY=VALUE", "Set a further key in the same pass",
             [arguments](const std::string& text) { arguments->further_sets.push_back(text); });
  add_valued(app, "--remove", "KEY", "Remove a further key in the same pass",
             [arguments](const std::string& key) { arguments->further_removals.push_back(key); });
  app.add_option("-o,--output", arguments->output, "Write a copy and leave FILE as it is")
      ->type_name("FILE");
  add_run_flags(app, arguments->run, "Replace the --output file if it exists");
  return [arguments](const Invocation& invocation) { return meta(invocation, *arguments); };
}

}  // namespace

Command meta_command() {
  return {"meta", "Get, set or remove a metadata key.",
          "  quantmill meta get model.gguf tokenizer.chat_template > template.jinja\n"
          "  quantmill meta set model.gguf tokenizer.chat_template --from-file template.jinja\n"
          "  quantmill meta set model.gguf llama.context_length 8192 --set general.name=Mine\n"
          "  quantmill meta remove model.gguf general.url -o clean.gguf",
          define_meta};
}

}  // namespace quantmill::cli
