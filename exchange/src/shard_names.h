// What the names of a safetensors model's files tell.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace quantmill {

bool is_weights_name(const std::filesystem::path& path);
bool is_index_name(const std::filesystem::path& path);

/// A name such as "PREFIX-00001-of-00003.safetensors". Publishers differ in how many digits they
/// write, and in whether they count from 1 to 3, from 0 to 2 or from 0 to 3.
struct NumberedShard {
  /// What the shards of one model have in common.
  struct Family {
    std::string prefix;
    std::string variant;  ///< What stands between the count and the extension, such as ".fp16".
    std::uint64_t count = 0;
    bool operator==(const Family&) const = default;
  };

  static std::optional<NumberedShard> of(const std::filesystem::path& path);

  Family family;
  std::uint64_t number = 0;
};

struct ShardSet {
  std::set<std::string> names;
  std::string doubt;  ///< Why a shard may yet be missing, or empty.
};

/// The family's shards among the names in a folder. Throws kShardSet if one is missing.
ShardSet shards_by_name(const NumberedShard::Family& family, const std::set<std::string>& entries);

}  // namespace quantmill
