// Where to cut a list of tensors into shards.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "quantmill/tools/shards.h"

namespace quantmill {

/// The tensors' places in the order that hosts in a pipeline need them: the embeddings and the
/// like, then layer by layer, then the output matrix and its norm.
std::vector<std::uint32_t> pipeline_order(std::span<const PlannedTensor> tensors);

/// How many tensors each shard gets. For a cut by layers they are in pipeline order. Throws
/// kInvalidArgument for a limit that cannot be met.
std::vector<std::size_t> shard_sizes(const Metadata& metadata,
                                     std::span<const PlannedTensor> tensors,
                                     const Sharding& sharding);

}  // namespace quantmill
