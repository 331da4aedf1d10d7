#include "quantmill/tools/request.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "quantmill/gguf/shards.h"
#include "quantmill/tools/text/choices.h"
#include "quantmill/tools/text/sizes.h"
#include "quantmill/tools/text/text_file.h"
#include "text/ascii.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

Error bad_request(std::string_view message) { return {ErrorCode::kInvalidArgument, message}; }

bool requested_truth(std::string_view text) {
  if (text == "true" || text == "false") return text == "true";
  throw bad_request(fmt::format("\"{}\" is neither true nor false", text));
}

template <class T>
T requested_count(std::string_view text, T least) {
  const std::optional<T> count = to_number<T>(trimmed(text));
  if (count && *count >= least) return *count;
  throw bad_request(fmt::format("\"{}\" is not a whole number of {} or more", text, least));
}

std::filesystem::path requested_path(std::string_view text) {
  if (text.empty()) throw bad_request("it names no file");
  return text;
}

TypeRule requested_rule(std::string_view text) {
  const std::size_t sign = text.rfind('=');
  if (sign == text.npos) throw bad_request(fmt::format("\"{}\" is not PATTERN=TYPE", text));
  return {std::string(text.substr(0, sign)), parse_type(text.substr(sign + 1))};
}

void request_cut(Sharding& sharding, Sharding::By by, std::uint64_t limit) {
  if (sharding.by != Sharding::By::kNothing && sharding.by != by)
    throw bad_request("another option cuts the shards already");
  sharding.by = by;
  sharding.limit = limit;
}

}  // namespace

struct QuantizeRequest::Option {
  std::string_view name;
  void (*set)(QuantizeRequest& request, std::string_view value);
  bool takes_commas = false;
};

const std::vector<QuantizeRequest::Option>& QuantizeRequest::table() {
  using By = Sharding::By;
  using R = QuantizeRequest&;
  using Text = std::string_view;
  // clang-format off
  static const std::vector<Option> options{
      {"preset",        [](R r, Text v) { r.presets_.push_back(&parse_preset(v)); }, true},
      {"target_size",   [](R r, Text v) { r.budgets_.push_back({.bytes = parse_size(v)}); }, true},
      {"target_bpw",    [](R r, Text v) { r.budgets_.push_back({.bits_per_weight = parse_bits(v)}); }, true},
      {"target_memory", [](R r, Text v) { r.budgets_.push_back({.memory_bytes = parse_size(v)}); }, true},
      {"ctx",           [](R r, Text v) { r.ctx_ = requested_count<std::uint64_t>(v, 1); }},
      {"cache_type",    [](R r, Text v) { r.cache_type_ = parse_cache_type(v); }},
      {"allow_types",   [](R r, Text v) { r.options_.types.allow_types.push_back(parse_type(v)); }, true},
      {"pad_ffn",       [](R r, Text v) { r.options_.types.pad_ffn = requested_truth(v); }},

      {"pure",                 [](R r, Text v) { r.options_.types.pure = requested_truth(v); }},
      {"leave_output_tensor",  [](R r, Text v) { r.options_.types.leave_output_tensor = requested_truth(v); }},
      {"allow_requantize",     [](R r, Text v) { r.options_.types.allow_requantize = requested_truth(v); }},
      {"output_tensor_type",   [](R r, Text v) { r.options_.types.output_tensor_type = parse_type(v); }},
      {"token_embedding_type", [](R r, Text v) { r.options_.types.token_embedding_type = parse_type(v); }},
      {"like",                 [](R r, Text v) { r.options_.types.like = requested_path(v); }},
      {"tensor_types",         [](R r, Text v) { r.options_.types.tensor_types.push_back(requested_rule(v)); }},
      {"tensor_type_file",     [](R r, Text v) {
         const std::filesystem::path& path = r.options_.other_inputs.emplace_back(requested_path(v));
         std::ranges::copy(parse_type_rules(read_text_file(path)), std::back_inserter(r.options_.types.tensor_types));
       }},

      {"imatrix",         [](R r, Text v) { r.options_.imatrix.imatrices.emplace_back(requested_path(v)); }},
      {"include_weights", [](R r, Text v) { r.options_.imatrix.include_weights.emplace_back(v); }},
      {"exclude_weights", [](R r, Text v) { r.options_.imatrix.exclude_weights.emplace_back(v); }},
      {"effort",          [](R r, Text v) { r.options_.effort = parse_effort(v); }},

      {"override_kv",  [](R r, Text v) { r.options_.metadata.override_kv.emplace_back(v); }},
      {"prune_layers", [](R r, Text v) { r.options_.metadata.prune_layers.push_back(requested_count(v, 0U)); }, true},
      {"lora",         [](R r, Text v) { r.source_.adapters.push_back(parse_adapter(v)); }},
      {"arch",         [](R r, Text v) { r.source_.architecture = v; }},

      {"split_max_size",        [](R r, Text v) { request_cut(r.options_.sharding, By::kBytes, parse_size(v)); }},
      {"split_max_tensors",     [](R r, Text v) { request_cut(r.options_.sharding, By::kTensors, requested_count(v, 1U)); }},
      {"split_by_layers",       [](R r, Text v) { request_cut(r.options_.sharding, By::kLayers, requested_count(v, 1U)); }},
      {"keep_split",            [](R r, Text v) { if (requested_truth(v)) request_cut(r.options_.sharding, By::kSource, 0); }},
      {"no_tensor_first_split", [](R r, Text v) { r.options_.sharding.metadata_shard = requested_truth(v); }},

      {"force",   [](R r, Text v) { r.options_.force = requested_truth(v); }},
      {"measure", [](R r, Text v) { r.options_.measure = requested_truth(v); }},
      {"threads", [](R r, Text v) { r.options_.threads = requested_count(v, std::numeric_limits<int>::min()); }},
  };
  // clang-format on
  return options;
}

void QuantizeRequest::set(std::string_view name, std::string_view value) {
  const auto option = std::ranges::find(table(), name, &Option::name);
  if (option == table().end()) {
    std::vector<std::string_view> names;
    for (const Option& each : table()) names.push_back(each.name);
    throw unknown_word("option", name, names);
  }
  try {
    for (std::size_t comma = 0; comma != value.npos; value.remove_prefix(comma + 1)) {
      comma = option->takes_commas ? value.find(',') : value.npos;
      option->set(*this, option->takes_commas ? trimmed(value.substr(0, comma)) : value);
    }
  } catch (const Error& error) {
    throw error.within(fmt::format("`{}`", name));
  }
  given_.push_back(option->name);
}

Sharding QuantizeRequest::sharding() const {
  if (options_.sharding.metadata_shard && options_.sharding.by == Sharding::By::kNothing)
    throw bad_request("`no_tensor_first_split` needs a cut, such as `split_max_size`");
  return options_.sharding;
}

std::vector<Target> QuantizeRequest::targets(const std::filesystem::path& input,
                                             const std::filesystem::path& output) const {
  std::vector<Budget> budgets = budgets_;
  bool has_memory = false;
  for (Budget& budget : budgets) {
    if (budget.memory_bytes == 0) continue;
    if (!ctx_) throw bad_request("`target_memory` needs `ctx`, the tokens that it must hold");
    budget.context = {*ctx_, cache_type_.value_or(budget.context.cache_type)};
    has_memory = true;
  }
  if (!has_memory && (ctx_ || cache_type_))
    throw bad_request("`ctx` and `cache_type` are only for `target_memory`");

  std::vector<Target> targets = ladder_targets(input, output, presets_, budgets);
  if (targets.empty()) return {{output}};
  std::error_code no_folder;
  const bool is_folder =
      !output.empty() && (!output.has_filename() ||
                          (targets.size() > 1 && std::filesystem::is_directory(output, no_folder)));
  if (is_folder) return targets;
  if (targets.size() > 1) {
    throw bad_request(
        fmt::format("several presets or size targets need a folder as the output, and there is no "
                    "folder {}",
                    output.string()));
  }
  targets.front().output = output;
  return targets;
}

Plan QuantizeRequest::plan_of(const Source& source, std::span<const Target> targets) const {
  QuantizeOptions options = options_;
  options.sharding = sharding();
  return plan_quantize(source, targets, options);
}

Plan QuantizeRequest::plan(const std::filesystem::path& input,
                           const std::filesystem::path& output) const {
  const std::vector<Target> wanted = targets(input, output);
  SourceOptions source = source_;
  source.force = options_.force;
  source.pre_tokenizer = options_.metadata.pre_tokenizer();
  return plan_of(open_source(input, source), wanted);
}

Plan QuantizeRequest::plan(const Model& model, const std::filesystem::path& output) const {
  if (!source_.adapters.empty() || !source_.architecture.empty())
    throw bad_request("`lora` and `arch` need the path of a model, not one that is open");
  const Source source(model);
  const bool has_name =
      !model.shards().empty() && !source.inputs.empty() && !source.inputs.front().path.empty();
  return plan_of(source, targets(has_name ? source.inputs.front().path : "model", output));
}

Plan QuantizeRequest::plan_copy(const Model& model, const std::filesystem::path& output) const {
  for (const std::string_view name : given_) {
    if (name != "force" && !contains(name, "split"))
      throw bad_request(fmt::format("`{}` is only for quantizing", name));
  }
  if (sharding().by == Sharding::By::kNothing) return plan_merge(model, output, options_.force);
  return plan_split(model, shard_prefix(output), sharding(), options_.force);
}

}  // namespace quantmill
