// Plans that write a model's tensors unchanged, in shards or in one file.
#pragma once

#include <cstdint>
#include <filesystem>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// How to cut a model into shards.
struct Sharding {
  enum class By : std::uint8_t {
    kNothing,  ///< One file, under the output's own name.
    kSource,   ///< As the source is cut.
    kTensors,  ///< `limit` tensors in each shard.
    kBytes,    ///< Files of at most `limit` bytes, unless one tensor alone needs more.
    kLayers,   ///< `limit` shards of near-equal bytes, each with a run of whole layers.
  };

  By by = By::kNothing;
  std::uint64_t limit = 0;
  /// Whether to put a further shard in front, with the metadata and no tensors.
  bool metadata_shard = false;
};

/// Plans to write `model` as PREFIX-00001-of-0000N.gguf and so on, in place of any earlier set.
/// Without `force` that is as Replace::kModel says.
Plan plan_split(const Model& model, const std::filesystem::path& prefix, const Sharding& sharding,
                bool force = false);

/// Plans to write any model, be it a shard set or one made in memory, as one file. Only with
/// `force` may that file hold something else.
Plan plan_merge(const Model& model, const std::filesystem::path& output, bool force = false);

}  // namespace quantmill
