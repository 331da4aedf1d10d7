#include "quantmill/gguf/compatibility.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "encoding.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

constexpr std::string_view kAllRefuse = "llama.cpp refuses";
constexpr std::string_view kOlderRefuse = "older builds of llama.cpp, such as b9222, refuse";

/// Gathers causes, and keeps one example of each however often it occurs.
class Objections {
 public:
  /// `cause` completes `who`, and `example` says where it was met.
  void add(std::string_view cause, std::string_view example, std::string_view who = kAllRefuse) {
    std::string text = fmt::format("{} {}", who, cause);
    const auto known = std::ranges::find(causes_, text, &Cause::text);
    if (known != causes_.end()) {
      ++known->others;
    } else {
      causes_.push_back({std::move(text), printable(example)});
    }
  }

  std::vector<std::string> lines() const {
    std::vector<std::string> result;
    for (const auto& [text, example, others] : causes_) {
      result.push_back(fmt::format("{}: {}", text, example));
      if (others > 0) result.back() += fmt::format(" and {} more", others);
    }
    return result;
  }

 private:
  struct Cause {
    std::string text;
    std::string example;
    std::size_t others = 0;
  };
  std::vector<Cause> causes_;
};

struct KeyType {
  std::string_view key;  ///< One that begins with a dot follows the architecture's name.
  std::string_view type;
  bool may_vary_by_layer = false;  ///< Whether newer builds also take an array.
};

/// The common keys of which llama.cpp's loader accepts exactly one type.
constexpr auto kKeyTypes = std::to_array<KeyType>({
    {kAlignmentKey, "u32"},
    {kSplitIndexKey, "u16"},
    {kSplitCountKey, "u16"},
    {kSplitTensorsKey, "i32"},
    {"general.architecture", "string"},
    {"general.name", "string"},
    {"general.file_type", "u32"},
    {".context_length", "u32"},
    {".embedding_length", "u32"},
    {".block_count", "u32"},
    {".expert_count", "u32"},
    {".expert_used_count", "u32", true},
    {".attention.key_length", "u32"},
    {".attention.value_length", "u32"},
    {".attention.layer_norm_epsilon", "f32"},
    {".attention.layer_norm_rms_epsilon", "f32"},
    {".rope.dimension_count", "u32"},
    {".rope.freq_base", "f32"},
    {"tokenizer.ggml.model", "string"},
    {"tokenizer.ggml.pre", "string"},
    {"tokenizer.ggml.tokens", "string[]"},
    {"tokenizer.ggml.merges", "string[]"},
    {"tokenizer.ggml.bos_token_id", "u32"},
    {"tokenizer.ggml.eos_token_id", "u32"},
    {"tokenizer.ggml.add_bos_token", "bool"},
    {"tokenizer.ggml.add_eos_token", "bool"},
});

/// A name as llama.cpp sees it, which keeps it as a C string.
std::string_view before_nul(std::string_view name) { return name.substr(0, name.find('\0')); }

void object_to_metadata(const Metadata& metadata, Objections& objections) {
  for (const auto& [key, value] : metadata) {
    if (key.empty()) objections.add("an empty key", value.to_string());
    if (value.type() == ValueType::kArray && value.item_type() == ValueType::kArray) {
      objections.add("nested arrays", key);
    }
  }
  const Value* named = metadata.find("general.architecture");
  const std::string architecture =
      named != nullptr && named->type() == ValueType::kString ? named->as<std::string>() : "";
  for (const auto& [pattern, type, may_vary_by_layer] : kKeyTypes) {
    const std::string key = (pattern.starts_with('.') ? architecture : "") + std::string(pattern);
    const Value* value = metadata.find(key);
    if (value == nullptr || value->type_name() == type) continue;
    const std::string stored = value->type_name();
    const bool by_layer = may_vary_by_layer && (stored == "u32[]" || stored == "i32[]");
    objections.add("a known key with another type",
                   fmt::format("{} ({}, not {})", key, stored, type),
                   by_layer ? kOlderRefuse : kAllRefuse);
  }
  if (const std::uint64_t alignment = alignment_of(metadata); !std::has_single_bit(alignment)) {
    objections.add("an alignment that is not a power of two", std::to_string(alignment));
  } else if (alignment < 32) {
    objections.add("to map a file with an alignment below 32", std::to_string(alignment));
  }
}

void object_to_tensors(std::span<const TensorSpec> tensors, Objections& objections) {
  std::set<std::string_view> names;
  for (const auto& [name, type, shape] : tensors) {
    if (name.size() >= 64) objections.add("tensor names of 64 bytes or more", name);
    if (!names.insert(before_nul(name)).second) {
      objections.add("tensor names that are the same up to a NUL", name);
    }
    if (shape.rank() > 4) objections.add("tensors of more than 4 dimensions", name);
    if (shape.rows() == 0) objections.add("tensors without rows", name, kOlderRefuse);
    if (type == DType::Q2_0 || type == DType::F8_E4M3) {
      objections.add(fmt::format("type {}", type_name(type)), name, kOlderRefuse);
    }
    if (type_info(type).kind == TypeKind::kActivations) {
      objections.add("weights of the activation types Q8_1 and Q8_K", name);
    }
  }
}

void object_to_storage(const Shard& shard, std::span<const NamedTensor> tensors,
                       Objections& objections) {
  if (shard.version == 1) objections.add("GGUF version 1", shard.name);
  if (shard.big_endian) objections.add("big-endian files on little-endian machines", shard.name);
  std::uint64_t next = shard.data_offset;
  for (const NamedTensor& tensor : tensors) {
    if (tensor.offset() != next) {
      return objections.add("tensor data with gaps or out of order", tensor.name());
    }
    next += padded(tensor.byte_size(), shard.alignment);
  }
  if (!tensors.empty() && next > shard.bytes.size()) {
    objections.add("a file without padding after its last tensor, in some of its tools",
                   shard.name);
  }
}

}  // namespace

std::vector<std::string> llama_cpp_objections(const Metadata& metadata,
                                              std::span<const TensorSpec> tensors) {
  Objections objections;
  object_to_metadata(metadata, objections);
  object_to_tensors(tensors, objections);
  return objections.lines();
}

std::vector<std::string> llama_cpp_objections(const Model& model) {
  Objections objections;
  if (model.shards().empty()) object_to_metadata(model.metadata(), objections);
  for (const Shard& shard : model.shards()) {
    object_to_storage(shard, model.tensors().subspan(shard.first_tensor, shard.tensor_count),
                      objections);
    object_to_metadata(shard.metadata, objections);
  }
  // Other kinds of file, such as an imatrix, have no architecture.
  const Value* kind = model.metadata().find("general.type");
  const bool is_run = kind == nullptr || *kind == Value("model") || *kind == Value("adapter");
  if (is_run && !model.metadata().contains("general.architecture")) {
    objections.add("a model that lacks a required key", "general.architecture");
  }
  if (model.shards().size() > 1 && !model.metadata().contains(kSplitTensorsKey)) {
    objections.add("a model that lacks a required key", kSplitTensorsKey);
  }
  std::vector<TensorSpec> specs;
  specs.reserve(model.tensors().size());
  for (const NamedTensor& tensor : model.tensors()) {
    specs.push_back({tensor.name(), tensor.type(), tensor.shape()});
  }
  object_to_tensors(specs, objections);
  return objections.lines();
}

}  // namespace quantmill
