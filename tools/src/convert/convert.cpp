#include "convert/convert.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "convert/families/families.h"
#include "convert/folder/folder.h"
#include "convert/mapping/mapping.h"
#include "convert/model_card.h"
#include "convert/pooling.h"
#include "convert/tokenizer/tokenizer.h"
#include "convert/weights/weights.h"

namespace quantmill {
namespace {

constexpr std::string_view kConfigFile = "config.json";
constexpr std::string_view kOwnNames = "`arch` quantizes it under its own names instead";

Folder folder_around(const std::filesystem::path& path) {
  std::error_code ignored;  // Reading reports the cause.
  if (std::filesystem::is_directory(path, ignored)) return Folder(path);
  return Folder(path.has_parent_path() ? path.parent_path() : ".");
}

Error unknown_class_error(const Folder& folder, std::string_view name) {
  return folder.error(
      ErrorCode::kUnsupported, kConfigFile,
      fmt::format("quantmill cannot convert the class {:.200}; {}", name, kOwnNames));
}

/// Throws if the user named a file, and the folder's model is in others.
void check_named_file(const std::filesystem::path& path, const Folder& folder,
                      const std::vector<Input>& inputs) {
  const auto is_named = [&](const Input& input) {
    return input.path.filename() == path.filename();
  };
  if (path == folder.path() || inputs.empty() || std::ranges::any_of(inputs, is_named)) return;
  throw Error(ErrorCode::kInvalidArgument,
              fmt::format("this is no part of the folder's model, which Transformers loads from {}",
                          inputs.front().path.filename().string()))
      .within(path.string());
}

Source convert_folder(const std::filesystem::path& path, Folder& folder, const Json& config,
                      const family::Family& family, const SourceOptions& options) {
  const std::optional<std::uint32_t> pooling = read_pooling(folder);
  const std::string name = family::class_of(config);
  const bool is_base = name.ends_with("Model") && !name.ends_with("HeadModel");
  Weights weights = read_weights(folder, config, options);
  check_named_file(path, folder, weights.inputs);
  // Transformers leaves the two apart if a folder has both and they differ.
  if (family.always_tied && !weights.untied) {
    weights.untied =
        family::FolderTensors(weights.tensors, family, folder.path().string()).output_differs();
  }
  Source source =
      map_model(family, config, weights.tensors, folder.path(),
                {.headless = is_base || pooling, .untied = weights.untied, .spare = weights.spare},
                options.force);
  if (pooling) source.metadata.set(fmt::format("{}.pooling_type", family.architecture), *pooling);
  source.warnings.insert(source.warnings.end(), weights.warnings.begin(), weights.warnings.end());

  TokenizerContext context{std::string(family.architecture),
                           0,
                           config,
                           options.pre_tokenizer,
                           std::string(family.bos),
                           std::string(family.eot),
                           std::string(family.eom)};
  std::uint64_t parameters = 0;
  for (const SourceTensor& tensor : source.tensors) {
    if (tensor.name == "token_embd.weight") context.rows = tensor.shape().rows();
    parameters += tensor.shape().elements();
  }
  add_tokenizer(source.metadata, folder, context, source.warnings);
  add_general_keys(source.metadata, folder, config, parameters, source.warnings);

  source.inputs = std::move(weights.inputs);
  for (Input& input : inputs_of(folder.inputs())) source.inputs.push_back(std::move(input));
  finish_weights(source, options);
  return source;
}

}  // namespace

std::optional<Source> convert_checkpoint(const std::filesystem::path& path,
                                         const SourceOptions& options) {
  Folder folder = folder_around(path);
  // Any other file is something else that lies there, such as consolidated.safetensors.
  const std::string file = path.filename().string();
  if (folder.path() != path && !file.starts_with("model") && !file.starts_with("gptq_model")) {
    return std::nullopt;
  }
  const Json config = folder.json(kConfigFile);
  if (!config.is_object()) return std::nullopt;
  if (const family::Family* family = family::family_of(config)) {
    return convert_folder(path, folder, config, *family, options);
  }
  const std::string name = family::class_of(config);
  if (name.ends_with("LM") || name.ends_with("LMHeadModel"))
    throw unknown_class_error(folder, name);
  return std::nullopt;
}

Error unconverted_error(const std::filesystem::path& path, std::string_view sign) {
  Folder folder = folder_around(path);
  const Json config = folder.json(kConfigFile);
  const std::string name = config.is_object() ? family::class_of(config) : "";
  if (!name.empty() && family::family_of(config) == nullptr)
    return unknown_class_error(folder, name);
  return Error(ErrorCode::kUnsupported,
               fmt::format("this is a language model (see \"{:.200}\"); to convert it, give its "
                           "folder, with config.json and the tokenizer; {}",
                           sign, kOwnNames))
      .within(path.string());
}

}  // namespace quantmill
