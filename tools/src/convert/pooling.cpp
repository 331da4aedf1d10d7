#include "convert/pooling.h"

#include <fmt/core.h>

#include <string>
#include <vector>

#include "text/name_list.h"

namespace quantmill {
namespace {

std::uint32_t pooling_type_of(Folder& folder, const Json& module) {
  const auto subfolder = module["path"].as<std::string>();
  if (subfolder.empty() || subfolder == ".." || subfolder.find_first_of("/\\:") != subfolder.npos) {
    throw module["path"].error(ErrorCode::kMalformed, "must name a subfolder");
  }
  const std::string file = subfolder + "/config.json";
  const Json config = folder.json(file);
  if (!config) throw folder.error(ErrorCode::kNotFound, file, "modules.json needs this file");

  constexpr std::string_view kFlag = "pooling_mode_";
  std::vector<std::string> modes;
  if (const Json named = config["pooling_mode"]) {
    modes =
        named.is_array() ? named.to_vector<std::string>() : std::vector{named.as<std::string>()};
  } else {
    config.for_each_member([&](std::string_view key, const Json& on) {
      if (key.starts_with(kFlag) && on.value_or(false))
        modes.emplace_back(key.substr(kFlag.size()));
    });
  }
  const std::string mode = joined(modes, " and ");
  if (mode == "mean" || mode == "mean_tokens") return 1;
  if (mode == "cls" || mode == "cls_token") return 2;
  if (mode == "lasttoken") return 3;
  throw folder.error(
      ErrorCode::kUnsupported, file,
      fmt::format("the pooling is \"{:.100}\", but llama.cpp has only mean, cls or lasttoken",
                  mode));
}

}  // namespace

std::optional<std::uint32_t> read_pooling(Folder& folder) {
  std::optional<std::uint32_t> pooling;
  for (const Json& module : folder.json("modules.json").items()) {
    const auto type = module["type"].as<std::string_view>();
    const std::string_view name = type.substr(type.rfind('.') + 1);
    if (name == "Pooling" && !pooling) {
      pooling = pooling_type_of(folder, module);
    } else if (name != "Transformer" && name != "Normalize") {
      // llama.cpp's programs normalise embeddings themselves.
      throw module["type"].error(
          ErrorCode::kUnsupported,
          fmt::format("is {:.100}, which llama.cpp would not compute", name));
    }
  }
  return pooling;
}

}  // namespace quantmill
