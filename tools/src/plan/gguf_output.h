// Laying tensors out as a GGUF file or a set of shards.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/shards.h"

namespace quantmill {

/// In the first shard of a set whose tensors were reordered: the place that each had before.
inline constexpr std::string_view kSplitOrderKey = "split.tensors.order";

/// The model's metadata without the keys that describe its shards.
Metadata whole_metadata(const Model& model);

/// Throws kInvalidArgument if an edit has touched one of those keys.
void check_split_keys(const Metadata& before, const Metadata& after);

/// The prefix of the shards that stand for a file: its path without a final ".gguf".
std::filesystem::path shard_prefix(std::filesystem::path file);

/// Appends a file with these tensors to `output`, and warns of what llama.cpp would refuse in it.
void add_gguf_file(Output& output, std::filesystem::path path, Metadata metadata,
                   std::span<PlannedTensor> tensors, std::vector<std::string>& warnings);

/// A file called `name`, or shards with that prefix.
Output gguf_output(const std::filesystem::path& name, const Metadata& metadata,
                   std::vector<PlannedTensor> tensors, const Sharding& sharding,
                   std::vector<std::string>& warnings);

/// Drops repeated warnings, and checks the outputs.
Plan finished(Plan plan);

}  // namespace quantmill
