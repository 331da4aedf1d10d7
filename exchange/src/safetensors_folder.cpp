// Finding the files of a safetensors model, and joining its shards.
#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>

#include "quantmill/exchange/limits.h"
#include "quantmill/exchange/safetensors.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

bool is_weights_name(const fs::path& path) {
  const std::string extension = path.extension().string();
  return equal_ignoring_case(extension, ".safetensors") || equal_ignoring_case(extension, ".sft");
}

/// Diffusers puts a variant inside the name: model.safetensors.index.fp16.json.
bool is_index_name(const fs::path& path) {
  return path.extension() == ".json" &&
         path.filename().string().find(".index.") != std::string::npos &&
         path.filename().string().find(".bin.index.") == std::string::npos;
}

/// What the shards named "PREFIX-00001-of-00003.safetensors" have in common. Publishers differ in
/// how many digits they write, and in whether they count from 0 or 1.
struct ShardFamily {
  std::string prefix;
  std::uint64_t count = 0;

  static std::optional<ShardFamily> of(const fs::path& path) {
    constexpr std::string_view kOf = "-of-";
    const std::string stem = path.stem().string();
    const std::size_t of = stem.rfind(kOf);
    if (!is_weights_name(path) || of == std::string::npos || of == 0) return std::nullopt;
    const std::size_t dash = stem.find_last_not_of("0123456789", of - 1);
    if (dash == std::string::npos || dash + 1 == of || stem[dash] != '-') return std::nullopt;
    ShardFamily family{stem.substr(0, dash)};
    const char* end = stem.data() + stem.size();
    const auto parsed = std::from_chars(stem.data() + of + kOf.size(), end, family.count);
    if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
    return family;
  }

  bool operator==(const ShardFamily&) const = default;
};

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
    std::optional<ShardFamily> previous;
    for (const std::string& name : names) {
      if (!is_weights_name(name)) continue;
      const std::optional<ShardFamily> family = ShardFamily::of(name);
      if (!family || family != previous) models.push_back(name);
      previous = family;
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
                        const SafetensorsIndex& index) {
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
    Safetensors part = parse_file(path, parse_safetensors);
    model.files.push_back(path);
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

Safetensors open_family(const fs::path& shard, const ShardFamily& family) {
  const fs::path index_path = shard.parent_path() / (family.prefix + ".safetensors.index.json");
  if (FileStamp::of(index_path)) {
    const SafetensorsIndex index = read_index(index_path);
    const std::set<std::string> shards = shards_of(index);
    if (shards.contains(shard.filename().string())) return join_shards(index_path, shards, index);
  }
  std::set<std::string> shards = visible_entries(shard.parent_path());
  std::erase_if(shards, [&](const std::string& name) { return ShardFamily::of(name) != family; });
  shards.insert(shard.filename().string());
  if (shards.size() < family.count) {
    throw Error(ErrorCode::kShardSet,
                fmt::format("{}: only {} of this model's {} shards are in the folder",
                            shard.string(), shards.size(), family.count));
  }
  return join_shards(shard, shards, {});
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

Safetensors open_safetensors(const fs::path& path) {
  const fs::path file = is_folder(path) ? model_in(path) : path;
  if (is_index_name(file)) {
    const SafetensorsIndex index = read_index(file);
    return join_shards(file, shards_of(index), index);
  }
  const std::optional<ShardFamily> family = ShardFamily::of(file);
  if (family && FileStamp::of(file)) return open_family(file, *family);
  Safetensors model = parse_file(file, parse_safetensors);
  model.files = {file};
  return model;
}

}  // namespace quantmill
