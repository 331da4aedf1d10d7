// What the paths on a command line stand for.
#pragma once

#include <filesystem>
#include <system_error>

#include "quantmill/gguf/shards.h"

namespace quantmill::cli {

/// The same for each way to spell one name in one folder. A link is a name of its own.
inline std::filesystem::path entry_of(const std::filesystem::path& path) {
  std::error_code failure;
  const std::filesystem::path folder =
      std::filesystem::canonical(path.has_parent_path() ? path.parent_path() : ".", failure);
  return failure ? path : folder / path.filename();
}

/// Whether an output is written as FOLDER/.
inline bool names_folder(const std::filesystem::path& output) {
  const std::filesystem::path last = output.filename();
  return !output.empty() && (last.empty() || last == "." || last == "..");
}

/// The prefix that an output stands for. In a folder, the shards take the input's name.
inline std::filesystem::path prefix_of_shards(const std::filesystem::path& input,
                                              const std::filesystem::path& output) {
  if (!names_folder(output)) return shard_prefix(output);
  const auto shard = ShardName::parse(input.filename());
  return output / (shard ? std::filesystem::path(shard->prefix) : shard_prefix(input.filename()));
}

}  // namespace quantmill::cli
