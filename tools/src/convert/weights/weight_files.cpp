#include "convert/weights/weight_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace quantmill {
namespace {

Error no_weights_error(const Folder& folder, const std::vector<std::string>& names) {
  const auto pickled = std::ranges::find_if(names, [](const std::string& name) {
    return name.starts_with("pytorch_model") && name.ends_with(".bin");
  });
  if (pickled == names.end()) {
    return folder.error(ErrorCode::kWrongFormat, {}, "this folder holds no model.safetensors");
  }
  return folder.error(ErrorCode::kWrongFormat, *pickled,
                      "quantmill reads only safetensors; load the model in Transformers and call "
                      "save_pretrained()");
}

/// The files that may hold weights, with the first shard standing for its set.
std::vector<std::string> weight_sets(const std::vector<std::string>& names) {
  std::vector<std::string> sets;
  std::set<std::string> seen;
  for (const std::string& name : names) {
    // GPTQ's tools name the file after their settings.
    if (!(name.starts_with("model") || name.starts_with("gptq_model")) ||
        !name.ends_with(".safetensors")) {
      continue;
    }
    std::string set = name;
    if (const std::size_t of = name.rfind("-of-"); of != std::string::npos) {
      const std::size_t number = name.find_last_not_of("0123456789", of - 1) + 1;
      set.erase(number, of - number);
    }
    if (seen.insert(set).second) sets.push_back(name);
  }
  return sets;
}

}  // namespace

Safetensors open_weight_files(const Folder& folder, const SafetensorsOptions& options) {
  // As in Transformers, a whole file comes before an index, which an earlier save may have left.
  for (const char* name : {"model.safetensors", "model.safetensors.index.json"}) {
    if (folder.has(name)) return open_safetensors(folder.path() / name, options);
  }
  const std::vector<std::string> names = folder.list();
  const std::vector<std::string> sets = weight_sets(names);
  if (sets.empty()) throw no_weights_error(folder, names);
  if (sets.size() > 1) {
    throw folder.error(ErrorCode::kInvalidArgument, {},
                       fmt::format("this folder has no index, and holds both {} and {}; keep one",
                                   sets[0], sets[1]));
  }
  return open_safetensors(folder.path() / sets.front(), options);
}

}  // namespace quantmill
