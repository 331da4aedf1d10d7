#include <fmt/core.h>

#include "convert/hub.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tools/quantize.h"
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

}  // namespace quantmill
