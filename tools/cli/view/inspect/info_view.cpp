#include "view/inspect/info_view.h"

#include <algorithm>
#include <limits>

#include "quantmill/tensor/text.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/summary.h"
#include "quantmill/tools/text/sizes.h"
#include "view/columns.h"
#include "view/memory_view.h"
#include "view/model_json.h"

namespace quantmill::cli {
namespace {

constexpr std::size_t kUnshortened = std::numeric_limits<std::size_t>::max();

Json group_json(const TensorGroup& group) {
  return {{"name", group.name},
          {"tensors", group.tensors},
          {"weights", group.weights},
          {"bytes", group.bytes},
          {"bits_per_weight", group.bits_per_weight()}};
}

/// Calls `use` with each tensor, the number of its file, and its offset in that.
template <class Use>
void for_each_placed(const Model& model, const Use& use) {
  const std::vector<ModelFile> files = files_of(model);
  for (std::size_t i = 0; i < files.size(); ++i) {
    const ModelFile& file = files[i];
    for (const NamedTensor& tensor :
         model.tensors().subspan(file.first_tensor, file.tensor_count)) {
      use(tensor, i,
          model.shards().empty()
              ? static_cast<std::uint64_t>(tensor.stored().data() - file.bytes.data())
              : tensor.offset());
    }
  }
}

void print_overview(const Model& model, const ModelSummary& summary) {
  const auto print_line = [](std::string_view label, const std::string& text) {
    fmt::print("{:<14}{}\n", label, printable(text));
  };
  const std::vector<ModelFile> files = files_of(model);
  for (std::size_t i = 0; i < files.size(); ++i) {
    std::string format = "safetensors";
    if (!model.shards().empty()) {
      const Shard& shard = model.shards()[i];
      format = fmt::format("GGUF version {}, {}-endian, aligned to {}", shard.version,
                           shard.big_endian ? "big" : "little", shard.alignment);
    }
    print_line(
        files.size() == 1 ? "file" : "shard",
        fmt::format("{} ({}, {})", files[i].name, format_size(files[i].bytes.size()), format));
  }
  for (const std::string_view label : {"name", "architecture"}) {
    const Value* value = model.metadata().find(fmt::format("general.{}", label));
    if (value != nullptr) print_line(label, value->to_string());
  }
  const TensorGroup& total = summary.total;
  print_line("tensors",
             fmt::format("{}, with {} weights in {} ({:.2f} bits per weight)", total.tensors,
                         total.weights, format_size(total.bytes), total.bits_per_weight()));
}

void print_groups(const std::string& heading, const std::vector<TensorGroup>& groups,
                  const TensorGroup& total) {
  if (groups.empty()) return;
  std::vector<Cells> rows{{heading, "tensors", "weights", "bytes", "share", "bits/weight"}};
  const auto all_bytes = static_cast<double>(std::max<std::uint64_t>(total.bytes, 1));
  for (const TensorGroup& group : groups) {
    rows.push_back({std::string(group.name), std::to_string(group.tensors),
                    std::to_string(group.weights), format_size(group.bytes),
                    fmt::format("{:.1f}%", 100 * static_cast<double>(group.bytes) / all_bytes),
                    fmt::format("{:.2f}", group.bits_per_weight())});
  }
  print_columns("<>>>>>", std::move(rows));
}

void print_metadata(const Metadata& metadata, bool full) {
  if (metadata.empty()) return;
  std::vector<Cells> rows{{"key", "type", "value"}};
  for (const auto& [key, value] : metadata) {
    rows.push_back(
        {key, value.type_name(),
         full ? value.to_string(kUnshortened, kUnshortened) : value.to_string(kShownItems)});
  }
  print_columns("<<<", std::move(rows));
}

void print_tensor_list(const Model& model) {
  if (model.tensors().empty()) return;
  const bool sharded = files_of(model).size() > 1;
  std::vector<Cells> rows{{"tensor", "type", "shape", "bytes", sharded ? "shard" : ""}};
  for_each_placed(model, [&](const NamedTensor& tensor, std::size_t shard, std::uint64_t) {
    rows.push_back({tensor.name(), std::string(type_name(tensor.type())),
                    tensor.shape().to_string(), format_size(tensor.byte_size()),
                    sharded ? std::to_string(shard + 1) : ""});
  });
  print_columns("<<<>>", std::move(rows));
}

}  // namespace

Json info_json(const Model& model, const InfoParts& parts) {
  const ModelSummary summary = summarize(model);
  const bool is_gguf = !model.shards().empty();
  Json result = {{"format", is_gguf ? "gguf" : "safetensors"},
                 {"file_bytes", summary.file_bytes},
                 {"total", group_json(summary.total)},
                 {"by_type", Json::array()},
                 {"by_role", Json::array()},
                 {"shards", Json::array()}};
  for (const TensorGroup& group : summary.by_type) result["by_type"].push_back(group_json(group));
  for (const TensorGroup& group : summary.by_role) result["by_role"].push_back(group_json(group));
  for (const ModelFile& file : files_of(model)) {
    Json entry = {{"path", file.name}, {"bytes", file.bytes.size()}};
    if (is_gguf) {
      const Shard& shard = model.shards()[result["shards"].size()];
      entry.update({{"version", shard.version},
                    {"big_endian", shard.big_endian},
                    {"alignment", shard.alignment}});
    }
    entry["tensors"] = file.tensor_count;
    result["shards"].push_back(std::move(entry));
  }
  if (parts.context.ctx > 0) result["memory"] = memory_json(estimate_memory(model, parts.context));
  if (parts.summary_only) return result;

  Json metadata = Json::array();
  for (const auto& [key, value] : model.metadata()) {
    metadata.push_back({{"key", key}});
    move_members(metadata.back(), value_json(value, parts.full ? kUnshortened : kShownItems));
  }
  Json tensors = Json::array();
  for_each_placed(model, [&](const NamedTensor& tensor, std::size_t shard, std::uint64_t offset) {
    tensors.push_back({{"name", tensor.name()}});
    move_members(tensors.back(), tensor_json(tensor.type(), tensor.shape(), tensor.byte_size()));
    move_members(
        tensors.back(),
        {{"role", role_name(role_of(tensor.name()))}, {"shard", shard}, {"offset", offset}});
  });
  result["metadata"] = std::move(metadata);
  result["tensors"] = std::move(tensors);
  return result;
}

void print_info(const Model& model, const InfoParts& parts, bool is_first) {
  const ModelSummary summary = summarize(model);
  const std::string memory =
      parts.context.ctx > 0 ? memory_text(estimate_memory(model, parts.context)) : "";
  if (!is_first) fmt::print("\n");
  print_overview(model, summary);
  if (!memory.empty()) fmt::print("{:<14}{}\n", "memory", memory);
  print_groups("type", summary.by_type, summary.total);
  print_groups("role", summary.by_role, summary.total);
  if (!parts.summary_only) {
    print_metadata(model.metadata(), parts.full);
    print_tensor_list(model);
  }
}

}  // namespace quantmill::cli
