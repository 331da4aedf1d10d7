#include <fmt/core.h>

#include <algorithm>

#include "convert/hub.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/quantize.h"
#include "quantmill/tools/text/sizes.h"
#include "text/ascii.h"
#include "text/numbers.h"

namespace quantmill {

std::string conventional_name(const std::filesystem::path& input, std::string_view label) {
  // For a folder of safetensors, the folder's name.
  std::filesystem::path name = std::filesystem::absolute(input).lexically_normal();
  if (!name.has_filename() || name.filename() == "config.json") name = name.parent_path();
  if (const auto id = cached_model_id(name)) name = *id;
  name = name.filename();
  std::string stem = name.string();
  if (const auto shard = ShardName::parse(name)) stem = shard->prefix;
  for (const std::string_view extension : {".json", ".index", ".safetensors", ".gguf"}) {
    if (lower_case(stem).ends_with(extension)) stem.resize(stem.size() - extension.size());
  }
  for (std::size_t at = 1; at < stem.size(); ++at) {
    if (!contains("-._", stem.substr(at, 1))) continue;
    const std::string tail = lower_case(stem.substr(at + 1));
    const bool is_preset = find_preset(tail) != nullptr && !to_number<int>(tail) && tail != "copy";
    if (is_preset || tail == "fp16" || tail == "fp32") stem.resize(at);
  }
  return fmt::format("{}-{}.gguf", stem, label);
}

// "500M" or "7B" in a model's name counts its parameters, hence the word before a size.
std::string label_of(const Budget& budget) {
  if (budget.bytes > 0) return "quant-" + exact_size(budget.bytes);
  if (budget.memory_bytes == 0) return fmt::format("{}bpw", budget.bits_per_weight);
  // Spelt "Q8_0", the cache's type would pass for that of the weights.
  std::string cache = "-kv" + lower_case(type_name(budget.context.cache_type));
  std::erase(cache, '_');
  return fmt::format("quant-{}-ctx{}{}", exact_size(budget.memory_bytes), budget.context.ctx,
                     budget.context.cache_type == DType::F16 ? "" : cache);
}

std::vector<Target> ladder_targets(const std::filesystem::path& input,
                                   const std::filesystem::path& folder,
                                   std::span<const Preset* const> presets,
                                   std::span<const Budget> budgets) {
  std::vector<Target> targets;
  const auto add = [&](std::string_view label, const Preset* preset, std::optional<Budget> budget) {
    const std::filesystem::path path = folder / conventional_name(input, label);
    if (std::ranges::count(targets, path, &Target::output) == 0)
      targets.push_back({path, preset, budget});
  };
  for (const Preset* preset : presets) add(preset->name, preset, std::nullopt);
  for (const Budget& budget : budgets) add(label_of(budget), nullptr, budget);
  return targets;
}

}  // namespace quantmill
