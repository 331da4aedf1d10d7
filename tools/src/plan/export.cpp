#include "quantmill/tools/export.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/keys.h"
#include "plan/fold_scales.h"
#include "plan/text_output.h"
#include "quantmill/exchange/limits.h"
#include "quantmill/exchange/npy.h"
#include "quantmill/exchange/safetensors.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/text.h"
#include "text/rule_matches.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

using TextMetadata = std::map<std::string, std::string>;

std::vector<PlannedTensor> exported_tensors(const Model& model, const ExportOptions& options) {
  std::vector<std::string_view> names;
  for (const NamedTensor& tensor : model.tensors()) names.push_back(tensor.name());
  const std::set<std::string_view> named(options.tensors.begin(), options.tensors.end());
  std::vector<TypeRule> patterns;
  for (const std::string& text : options.tensors) {
    if (model.find(text) == nullptr) patterns.push_back({text});
  }
  const RuleMatches matches = match_rules(patterns, names);
  if (!matches.unused.empty()) {
    throw Error(ErrorCode::kNotFound,
                fmt::format("no tensor matches \"{}\"", matches.unused[0]->pattern));
  }

  std::vector<PlannedTensor> tensors;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!options.tensors.empty() && matches.winners[i] == nullptr && !named.contains(names[i])) {
      continue;
    }
    PlannedTensor& tensor = tensors.emplace_back(model.tensors()[i]);
    const bool integers = type_info(tensor.type).kind == TypeKind::kInteger;
    if (!integers) tensor.type = options.type;
    tensor.reason = integers ? "integers are kept" : "the chosen type";
  }
  if (tensors.empty()) throw Error(ErrorCode::kNotFound, "the model has no tensors to export");
  fold_sibling_scales(SiblingScales(Source(model).tensors), tensors);
  return tensors;
}

void add_npy_file(Output& output) {
  if (output.tensors.size() != 1) {
    throw Error(ErrorCode::kInvalidArgument,
                fmt::format("a .npy file holds one tensor, but {} are chosen, such as \"{}\" and "
                            "\"{}\"; name one with `tensors`",
                            output.tensors.size(), output.tensors[0].name, output.tensors[1].name));
  }
  PlannedTensor& tensor = output.tensors[0];
  const std::string header = npy_header(tensor.type, tensor.shape());
  tensor.offset = header.size();
  output.files.push_back(
      file_starting_with(output.name, header, header.size() + tensor.byte_size()));
}

SafetensorsLayout layout_of(std::span<const PlannedTensor> tensors, const TextMetadata& metadata) {
  std::vector<SafetensorsLayout::Spec> specs;
  for (const PlannedTensor& tensor : tensors) {
    specs.push_back({tensor.name, tensor.type, tensor.shape()});
  }
  return {specs, metadata};
}

void add_safetensors_file(Output& output, const fs::path& path, std::span<PlannedTensor> tensors,
                          const TextMetadata& metadata) {
  const SafetensorsLayout layout = layout_of(tensors, metadata);
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    tensors[i].file = output.files.size();
    tensors[i].offset = layout.offsets[i];
  }
  output.files.push_back(file_starting_with(path, layout.header, layout.file_bytes));
}

std::vector<std::span<PlannedTensor>> cut_safetensors(std::span<PlannedTensor> tensors,
                                                      const TextMetadata& metadata,
                                                      std::uint64_t limit) {
  // A tensor adds no more than a file of its own has, and two offsets of 20 digits.
  constexpr std::uint64_t kOffsetDigits = 40;
  const std::uint64_t empty_bytes = layout_of({}, metadata).file_bytes + alignof(double);
  std::vector<std::span<PlannedTensor>> shards;
  std::uint64_t bytes = 0;
  for (PlannedTensor& tensor : tensors) {
    const std::uint64_t more = layout_of({&tensor, 1}, {}).file_bytes + kOffsetDigits;
    if (shards.empty() || bytes + more > limit) {
      shards.emplace_back(&tensor, 0);
      bytes = empty_bytes;
    }
    shards.back() = {shards.back().data(), shards.back().size() + 1};
    bytes += more;
  }
  if (shards.size() > limits::kSafetensorsShards) {
    throw Error(ErrorCode::kLimit, fmt::format("{} shards exceed the limit of {}", shards.size(),
                                               limits::kSafetensorsShards));
  }
  return shards;
}

fs::path index_path_of(const fs::path& output) { return output.string() + ".index.json"; }

void add_safetensors_shards(Output& output, const TextMetadata& metadata, std::uint64_t limit) {
  const auto shards = cut_safetensors(output.tensors, metadata, limit);
  const std::string prefix = fs::path(output.name).replace_extension().string();
  SafetensorsIndex index;
  std::uint64_t tensor_bytes = 0;
  output.files.emplace_back();  // The index comes first, so that it is published last.
  for (std::size_t i = 0; i < shards.size(); ++i) {
    const fs::path path = ShardName{prefix, i, shards.size(), ".safetensors"}.path();
    add_safetensors_file(output, path, shards[i], metadata);
    for (const PlannedTensor& tensor : shards[i]) {
      index.shard_of[tensor.name] = path.filename().string();
      tensor_bytes += tensor.byte_size();
    }
  }
  const std::string text = index.to_json(tensor_bytes);
  output.files[0] = file_starting_with(index_path_of(output.name), text, text.size());
}

void add_safetensors(Output& output, const Model& model,
                     std::optional<std::uint64_t> split_max_size) {
  const fs::path rival = split_max_size ? output.name : index_path_of(output.name);
  if (FileStamp::of(rival)) {
    throw Error(ErrorCode::kRefused,
                fmt::format("{}: readers of the folder might load this in place of the new model; "
                            "remove it or choose another name",
                            rival.string()));
  }
  TextMetadata metadata{{"format", "pt"}};  // Hugging Face's loaders ask for it.
  const std::string architecture = architecture_of(model.metadata());
  if (!architecture.empty() && is_utf8(architecture)) {
    metadata["general.architecture"] = architecture;
  }
  if (split_max_size) return add_safetensors_shards(output, metadata, *split_max_size);
  add_safetensors_file(output, output.name, output.tensors, metadata);
}

}  // namespace

Plan plan_export(const Model& model, const fs::path& output, const ExportOptions& options) {
  const auto refusal = [](std::string_view cause) {
    return Error(ErrorCode::kInvalidArgument, cause);
  };
  if (options.type != DType::F32 && options.type != DType::F16 && options.type != DType::BF16) {
    throw refusal(fmt::format("export writes F32, F16 or BF16, not {}", type_name(options.type)));
  }
  const bool npy = equal_ignoring_case(output.extension().string(), ".npy");
  if (!npy && !equal_ignoring_case(output.extension().string(), ".safetensors")) {
    throw refusal("the name must end in .safetensors or .npy").within(output.string());
  }
  if (npy && options.split_max_size) throw refusal("a .npy file cannot be sharded");

  Plan plan;
  plan.inputs = inputs_of(model);
  Output& result = plan.outputs.emplace_back();
  result.name = output;
  result.replace = options.force ? Replace::kAnyFile : Replace::kNothing;
  result.tensors = exported_tensors(model, options);
  if (npy) {
    add_npy_file(result);
  } else {
    add_safetensors(result, model, options.split_max_size);
  }
  check_outputs(plan);
  return plan;
}

}  // namespace quantmill
