#include "plan/outputs/earlier_model.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <set>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "model/keys.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/cast.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {
namespace {

/// A file with the other shards of its set, as far as they are there.
struct EarlierModel {
  std::vector<std::filesystem::path> paths;
  std::optional<std::string> kind;  ///< Only the first shard tells.
  std::unordered_map<std::string, NamedTensor> tensors;
  bool is_whole = true;
};

std::optional<Model> try_open_shard(const std::filesystem::path& path) {
  try {
    return Model::open_shard(path);
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// For a file that does not open. It may be a download under way, or in a fork's types.
std::string what_else_it_is(const std::filesystem::path& path) {
  using Start = std::array<char, 24>;
  Start start{};
  std::ifstream stream(path, std::ios::binary);
  stream.read(start.data(), start.size());
  if (std::string_view(start.data(), start.size()).starts_with("GGUF")) {
    return "the file exists, and is GGUF that is damaged, incomplete or unknown to quantmill";
  }
  if (stream && start == Start{}) {
    return "the file exists, and starts with zeros, as after a failed llama-quantize or download";
  }
  return "the file exists, and is no GGUF model";
}

std::string other_kind_cause(std::string_view found, std::string_view wanted) {
  return fmt::format(R"(the file exists, and is GGUF of type "{}", not "{}")", found, wanted);
}

std::string split_number(const Model& shard, std::string_view key, std::string_view otherwise) {
  const Value* value = shard.metadata().find(key);
  return value != nullptr && value->is_integer() ? value->to_string() : std::string(otherwise);
}

EarlierModel earlier_model_of(const std::filesystem::path& path, const Model& file) {
  EarlierModel model;
  const auto add = [&](const std::filesystem::path& name, const Model& shard) {
    model.paths.push_back(name);
    if (split_number(shard, kSplitIndexKey, "0") == "0") model.kind = kind_of(shard.metadata());
    for (const NamedTensor& tensor : shard.tensors()) model.tensors.emplace(tensor.name(), tensor);
  };
  add(path, file);
  // llama-gguf-split leaves a count of 0 in a file that it has merged.
  const std::string count = split_number(file, kSplitCountKey, "1");
  if (count == "0" || count == "1") return model;

  std::optional<ShardName> name = ShardName::parse(path);
  model.is_whole = name && std::to_string(name->count) == count;
  if (!name || !model.is_whole) return model;
  const std::size_t own = name->index;
  for (name->index = 0; name->index < name->count; ++name->index) {
    if (name->index == own) continue;
    const std::optional<Model> shard = try_open_shard(name->path());
    if (shard && split_number(*shard, kSplitCountKey, "1") == count) {
      add(name->path(), *shard);
    } else {
      model.is_whole = false;
    }
  }
  return model;
}

/// Where shards are missing, it counts as one unless a quantized tensor shows otherwise.
bool is_float_model(const EarlierModel& model) {
  const auto quantized = [](const auto& entry) { return is_quantized(entry.second.type()); };
  return !(model.is_whole && model.tensors.empty()) &&
         std::ranges::none_of(model.tensors, quantized);
}

/// Quantized, or floats of 8 bits or fewer.
bool is_coarse_type(DType type) {
  return type_info(type).kind != TypeKind::kInteger && bits_per_value(type) < 16;
}

std::vector<float> middle_values(const TensorSource& source) {
  const std::uint64_t elements = source.shape().elements();
  std::vector<float> values(std::min<std::uint64_t>(elements, 4096));
  SourceReader().read_values(source, (elements - values.size()) / 2, values);
  return values;
}

bool are_exact_in(DType type, const std::vector<float>& values) {
  std::vector<std::byte> narrowed(byte_size(type, values.size()));
  std::vector<float> widened(values.size());
  cast(DType::F32, std::as_bytes(std::span(values)), type, narrowed);
  cast(type, narrowed, DType::F32, std::as_writable_bytes(std::span(widened)));
  return widened == values;
}

/// Whether the earlier tensor is wider than its successor or that one's source, and is neither
/// widened from 16 bits nor a copy of the source.
bool has_further_digits(const NamedTensor& earlier, const PlannedTensor& tensor) {
  if (bits_per_value(earlier.type()) <=
      std::min(bits_per_value(tensor.type), bits_per_value(tensor.source.stored_type))) {
    return false;
  }
  const std::vector<float> values = middle_values(*stored(earlier));
  return !are_exact_in(DType::F16, values) && !are_exact_in(DType::BF16, values) &&
         middle_values(*tensor.source.values) != values;
}

/// What a float output of a float source would lose of an earlier form of the same model.
std::optional<std::string> loss_among_floats(const Output& output, const EarlierModel& model) {
  std::size_t shared = 0;
  const PlannedTensor* largest = nullptr;
  for (const PlannedTensor& tensor : output.tensors) {
    const auto earlier = model.tensors.find(tensor.name);
    if (earlier == model.tensors.end()) continue;
    ++shared;
    const auto is_float = [](DType type) { return type_info(type).kind == TypeKind::kFloat; };
    if (earlier->second.shape() == tensor.shape() && is_float(earlier->second.type()) &&
        is_float(tensor.type) && is_float(tensor.source.stored_type) &&
        tensor.shape().elements() > (largest != nullptr ? largest->shape().elements() : 0)) {
      largest = &tensor;
    }
  }
  // Pruning renumbers layers, so some of its names may be new.
  if (2 * shared > output.tensors.size() && output.tensors.size() < model.tensors.size()) {
    return fmt::format("the output has only {} of this float model's {} tensors",
                       output.tensors.size(), model.tensors.size());
  }
  if (largest != nullptr && has_further_digits(model.tensors.at(largest->name), *largest)) {
    return "this float model is more precise than the output would be";
  }
  return std::nullopt;
}

std::optional<std::string> reason_to_keep(const Output& output, const EarlierModel& model) {
  const std::string& kind = output.files.front().kind;
  if (model.kind && *model.kind != kind) return other_kind_cause(*model.kind, kind);
  if (!is_float_model(model)) return std::nullopt;
  if (std::ranges::any_of(output.tensors, is_coarse_type, &PlannedTensor::type)) {
    return "a quantized model would replace this float model; are the arguments swapped?";
  }
  const auto source_type = [](const PlannedTensor& tensor) { return tensor.source.stored_type; };
  if (std::ranges::any_of(output.tensors, is_coarse_type, source_type)) {
    return "floats made from a quantized source would replace this float model";
  }
  if (model.paths.size() > output.files.size()) {
    return "this is one shard of a float model, whose others would be of no use without it";
  }
  return loss_among_floats(output, model);
}

}  // namespace

std::optional<ReplacementObjection> other_kind_among(const Output& output,
                                                     std::span<const std::size_t> files) {
  for (const std::size_t i : files) {
    const PlannedFile& file = output.files[i];
    const std::optional<Model> earlier = try_open_shard(file.path);
    if (!earlier) return {{file.path, what_else_it_is(file.path)}};
    const std::string kind = kind_of(earlier->metadata());
    if (kind != file.kind) return {{file.path, other_kind_cause(kind, file.kind)}};
  }
  return std::nullopt;
}

std::optional<ReplacementObjection> model_to_keep_among(const Output& output,
                                                        std::span<const std::size_t> files) {
  std::set<std::filesystem::path> judged;
  for (const std::size_t i : files) {
    const std::filesystem::path& path = output.files[i].path;
    if (judged.contains(path)) continue;
    const std::optional<Model> file = try_open_shard(path);
    if (!file) return {{path, what_else_it_is(path)}};
    const EarlierModel model = earlier_model_of(path, *file);
    if (auto reason = reason_to_keep(output, model)) return {{path, std::move(*reason)}};
    judged.insert(model.paths.begin(), model.paths.end());
  }
  return std::nullopt;
}

}  // namespace quantmill
