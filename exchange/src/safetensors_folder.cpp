// Finding the files of a safetensors model, and joining its shards.
#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>

#include "quantmill/exchange/limits.h"
#include "quantmill/exchange/safetensors.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"
#include "quantmill/tensor/text.h"
#include "shard_names.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// The names in a folder, without hidden ones such as the "._" files that macOS leaves.
std::set<std::string> visible_entries(const fs::path& folder) {
  std::set<std::string> names;
  try {
    for (const auto& entry : fs::directory_iterator(folder.empty() ? "." : folder)) {
      const std::string name = entry.path().filename().string();
      if (!name.starts_with('.')) names.insert(name);
    }
  } catch (const fs::filesystem_error& error) {
    throw Error(ErrorCode::kIo, error.code().message()).within(folder.string());
  }
  return names;
}

/// The index or file by which to open the one model in a folder.
fs::path model_in(const fs::path& folder) {
  const std::set<std::string> names = visible_entries(folder);
  std::vector<std::string> models;
  for (const std::string& name : names) {
    if (!is_index_name(name)) continue;
    models.push_back(name);
    // A whole file of the same name is either newer or older than the shards. We cannot tell.
    const std::string whole = fs::path(name).stem().stem().string();
    if (names.contains(whole) && models.size() == 1) models.push_back(whole);
  }
  if (models.empty()) {
    std::optional<NumberedShard> previous;
    for (const std::string& name : names) {
      if (!is_weights_name(name)) continue;
      const std::optional<NumberedShard> shard = NumberedShard::of(name);
      if (!shard || !previous || shard->family != previous->family) models.push_back(name);
      previous = shard;
    }
  }
  if (models.size() == 1) return folder / models[0];
  if (models.size() > 1) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("{}: this folder holds both {} and {}; name the one to read",
                            folder.string(), models[0], models[1]));
  }
  const char* cause = names.contains("model_index.json")
                          ? "this is a pipeline; name the folder of one part, such as transformer"
                          : "this folder holds no safetensors file";
  throw Error(ErrorCode::kWrongFormat, cause).within(folder.string());
}

template <class Parse>
auto parse_file(const fs::path& path, const Parse& parse) {
  const Bytes file = map_file(path);
  try {
    return parse(file);
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

/// Joins the shards in the folder of `given`. Where several hold a tensor, the index decides.
Safetensors join_shards(const fs::path& given, const std::set<std::string>& shards,
                        const SafetensorsIndex& index, const SafetensorsOptions& options) {
  const auto refusal = [&](ErrorCode code, const std::string& cause) {
    return Error(code, cause).within(given.string());
  };
  if (shards.size() > limits::kSafetensorsShards) {
    throw refusal(ErrorCode::kLimit, fmt::format("{} shards exceed the limit of {}", shards.size(),
                                                 limits::kSafetensorsShards));
  }
  Safetensors model;
  if (is_index_name(given)) model.files.push_back(given);
  std::set<std::string> found;
  for (const std::string& shard : shards) {
    const fs::path path = given.parent_path() / shard;
    if (!FileStamp::of(path)) {
      throw refusal(ErrorCode::kShardSet, fmt::format("the shard {:.300} is missing", shard));
    }
    Safetensors part = open_safetensors_shard(path, options);
    model.files.push_back(path);
    std::ranges::move(part.faults, std::back_inserter(model.faults));
    model.metadata.merge(part.metadata);
    for (Safetensors::Entry& entry : part.tensors) {
      const auto listed = index.shard_of.find(entry.name);
      if (listed != index.shard_of.end() && listed->second != shard) continue;
      if (!found.insert(entry.name).second) {
        throw refusal(ErrorCode::kShardSet,
                      fmt::format("tensor \"{:.200}\" is in two shards", entry.name));
      }
      model.tensors.push_back(std::move(entry));
    }
    if (found.size() > limits::kSafetensorsTensors) {
      throw refusal(ErrorCode::kLimit, fmt::format("the shards exceed the limit of {} tensors",
                                                   limits::kSafetensorsTensors));
    }
  }
  for (const auto& [tensor, shard] : index.shard_of) {
    if (!found.contains(tensor)) {
      throw refusal(ErrorCode::kShardSet,
                    fmt::format("tensor \"{:.200}\" is not in its shard {}", tensor, shard));
    }
  }
  return model;
}

SafetensorsIndex read_index(const fs::path& path) {
  return parse_file(
      path, [](const Bytes& file) { return SafetensorsIndex::parse(as_text(file.span())); });
}

std::set<std::string> shards_of(const SafetensorsIndex& index) {
  std::set<std::string> shards;
  for (const auto& [tensor, shard] : index.shard_of) shards.insert(shard);
  return shards;
}

/// Opens the model that a file belongs to, by an index that lists it or else by its name.
Safetensors open_set_of(const fs::path& file, const SafetensorsOptions& options) {
  const std::string name = file.filename().string();
  const std::optional<NumberedShard> numbered = NumberedShard::of(file);
  std::set<std::string> entries;
  try {
    entries = visible_entries(file.parent_path());
  } catch (const Error&) {
    if (numbered) throw;  // A file of any other name may lie in a folder that cannot be listed.
  }
  for (const std::string& entry : entries) {
    if (!is_index_name(entry)) continue;
    const fs::path index_path = file.parent_path() / entry;
    SafetensorsIndex index;
    try {
      index = read_index(index_path);
    } catch (const Error&) {
      // Another model's index may be in any state.
      const std::string stem = entry.substr(0, entry.find(".safetensors.index."));
      if (numbered && name.starts_with(stem)) throw;
    }
    const std::set<std::string> shards = shards_of(index);
    if (shards.contains(name) && (numbered || shards.size() > 1)) {
      return join_shards(index_path, shards, index, options);
    }
  }
  if (!numbered) return open_safetensors_shard(file, options);

  entries.insert(name);
  ShardSet shards;
  try {
    shards = shards_by_name(numbered->family, entries);
  } catch (const Error& error) {
    throw error.within(file.string());
  }
  Safetensors model = join_shards(file, shards.names, {}, options);
  if (!shards.doubt.empty()) {
    model.warnings.push_back(printable(fmt::format("{}: {}", file.string(), shards.doubt)));
  }
  return model;
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;  // Mapping the path reports the cause.
  return fs::is_directory(path, ignored);
}

}  // namespace

bool is_safetensors(const fs::path& path) {
  if (is_folder(path)) return true;
  const Bytes file = map_file(path);
  const std::string_view text = as_text(file.span());
  if (text.starts_with("GGUF")) return false;
  // A header's size is below 2^32, and it opens an object.
  const bool has_header = text.size() > 8 && text.substr(4, 5) == std::string_view("\0\0\0\0{", 5);
  return has_header || is_weights_name(path) || is_index_name(path);
}

Safetensors open_safetensors(const fs::path& path, const SafetensorsOptions& options) {
  const fs::path file = is_folder(path) ? model_in(path) : path;
  if (is_index_name(file)) {
    const SafetensorsIndex index = read_index(file);
    return join_shards(file, shards_of(index), index, options);
  }
  return FileStamp::of(file) ? open_set_of(file, options) : open_safetensors_shard(file, options);
}

Safetensors open_safetensors_shard(const fs::path& path, const SafetensorsOptions& options) {
  Safetensors model =
      parse_file(path, [&](const Bytes& file) { return parse_safetensors(file, options); });
  model.files = {path};
  for (std::string& fault : model.faults) {
    fault = printable(fmt::format("{}: {}", path.string(), fault));
  }
  return model;
}

}  // namespace quantmill
