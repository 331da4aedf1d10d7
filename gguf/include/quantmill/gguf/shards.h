// The names and keys that tie the files of a split model together. Shards count from 0.
#pragma once

#include <array>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/model.h"

namespace quantmill {

inline constexpr std::string_view kSplitIndexKey = "split.no";
inline constexpr std::string_view kSplitCountKey = "split.count";
inline constexpr std::string_view kSplitTensorsKey = "split.tensors.count";
/// In the first shard of a set whose tensors were reordered: the place that each had before.
inline constexpr std::string_view kSplitOrderKey = "split.tensors.order";
inline constexpr std::array kSplitKeys{kSplitIndexKey, kSplitCountKey, kSplitTensorsKey,
                                       kSplitOrderKey};

/// The parts of a name such as "PREFIX-00002-of-00005.gguf", whose index is 1.
struct ShardName {
  std::string prefix;  ///< With the folder.
  std::size_t index = 0;
  std::size_t count = 1;
  std::string extension = ".gguf";

  /// Empty unless the path has that form. The extension may be in any letter case.
  static std::optional<ShardName> parse(const std::filesystem::path& path);

  std::filesystem::path path() const;
};

/// `metadata` as a single file has it: without the split keys.
Metadata without_split_keys(Metadata metadata);

/// The model's tensors in the order that they had before a split by layers, if there was one.
std::vector<const NamedTensor*> unsplit_order(const Model& model);

/// The prefix of the shards that stand for a file: its path without a final ".gguf".
std::filesystem::path shard_prefix(std::filesystem::path file);

/// The metadata of one shard of a model with `total_tensors` tensors. The first shard has all of
/// the model's, the others only its alignment, and each ends with the split keys. Throws kLimit for
/// too many shards or tensors, and kOutOfRange unless `index` is below `count`.
Metadata shard_metadata(const Metadata& model, std::size_t index, std::size_t count,
                        std::size_t total_tensors);

}  // namespace quantmill
