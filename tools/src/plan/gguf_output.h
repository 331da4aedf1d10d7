// Laying tensors out as a GGUF file or a set of shards.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/shards.h"

namespace quantmill {

/// Throws kInvalidArgument if an edit has touched a key that describes shards.
void check_split_keys(const Metadata& before, const Metadata& after);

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
