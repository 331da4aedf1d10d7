#include "plan/gguf_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/keys.h"
#include "plan/shard_cuts.h"
#include "quantmill/gguf/compatibility.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/os/file.h"

namespace quantmill {
namespace {

/// Puts the tensors in pipeline order, and records in `metadata` how to undo that.
void reorder_for_pipeline(std::vector<PlannedTensor>& tensors, Metadata& metadata) {
  const std::vector<std::uint32_t> order = pipeline_order(tensors);
  if (std::ranges::is_sorted(order)) return;
  std::vector<PlannedTensor> reordered;
  reordered.reserve(tensors.size());
  for (const std::uint32_t place : order) reordered.push_back(std::move(tensors[place]));
  tensors = std::move(reordered);
  metadata.set(kSplitOrderKey, Value::array(order));
}

/// A set with another count has other names, so it stays. It could be mistaken for the new one.
void warn_of_other_sets(const std::filesystem::path& prefix, std::size_t count,
                        std::vector<std::string>& warnings) {
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator(folder_of(prefix), absent)) {
    const auto shard = ShardName::parse(entry.path().filename());
    if (shard && shard->prefix == prefix.filename() && shard->index == 0 && shard->count != count) {
      warnings.push_back(fmt::format("{} begins another set with this prefix, which is left alone",
                                     (prefix.parent_path() / entry.path().filename()).string()));
    }
  }
}

}  // namespace

void check_split_keys(const Metadata& before, const Metadata& after) {
  for (const std::string_view key : kSplitKeys) {
    const Value* old_value = before.find(key);
    const Value* new_value = after.find(key);
    if (old_value == nullptr ? new_value == nullptr
                             : new_value != nullptr && *old_value == *new_value) {
      continue;
    }
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("{} ties shards together, so only split and merge change it", key));
  }
}

void add_gguf_file(Output& output, std::filesystem::path path, Metadata metadata,
                   std::span<PlannedTensor> tensors, std::vector<std::string>& warnings) {
  std::vector<TensorSpec> specs;
  specs.reserve(tensors.size());
  for (const PlannedTensor& tensor : tensors)
    specs.push_back({tensor.name, tensor.type, tensor.shape()});
  const FileLayout layout = lay_out(metadata, specs);
  for (const std::string& objection : llama_cpp_objections(metadata, specs)) {
    warnings.push_back("the output: " + objection);
  }
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    tensors[i].file = output.files.size();
    tensors[i].offset = layout.offsets[i];
    output.tensors.push_back(std::move(tensors[i]));
  }
  std::string kind = kind_of(metadata);
  auto header = [metadata = std::move(metadata), specs = std::move(specs)] {
    return lay_out(metadata, specs).header;
  };
  output.files.push_back({std::move(path), std::move(header), layout.file_bytes, std::move(kind)});
}

Output gguf_output(const std::filesystem::path& name, const Metadata& metadata,
                   std::vector<PlannedTensor> tensors, const Sharding& sharding,
                   std::vector<std::string>& warnings) {
  Output output;
  output.name = name;
  output.metadata = metadata;
  if (sharding.by == Sharding::By::kNothing) {
    add_gguf_file(output, name, metadata, tensors, warnings);
    return output;
  }
  if (!name.has_filename()) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("\"{}\" lacks a name for the shards to start with", name.string()));
  }

  Metadata first = metadata;
  if (sharding.by == Sharding::By::kLayers) reorder_for_pipeline(tensors, first);
  const std::vector<std::size_t> sizes = shard_sizes(first, tensors, sharding);
  // llama-quantize --keep-split gives an unsplit model a shard's name but not its keys.
  const bool has_keys = sharding.by != Sharding::By::kSource || sizes.size() > 1;
  std::span rest(tensors);
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    add_gguf_file(output, ShardName{name.string(), i, sizes.size()}.path(),
                  has_keys ? shard_metadata(first, i, sizes.size(), tensors.size()) : first,
                  rest.first(sizes[i]), warnings);
    rest = rest.subspan(sizes[i]);
  }
  warn_of_other_sets(name, sizes.size(), warnings);
  return output;
}

Plan finished(Plan plan) {
  std::set<std::string> seen;
  std::erase_if(plan.warnings, [&](const std::string& text) { return !seen.insert(text).second; });
  check_outputs(plan);
  return plan;
}

}  // namespace quantmill
