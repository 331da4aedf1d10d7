// A family's table, applied to one folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "convert/families/table.h"
#include "convert/folder/json.h"
#include "convert/mapping/folder_tensors.h"
#include "convert/mapping/settings.h"
#include "quantmill/tools/source/source.h"

namespace quantmill::family {

/// The architecture with its keys, and the tensors under GGUF's names. It reads no weights.
/// `config` is all of config.json, and `folder` the path for errors. Those name the field or the
/// tensor: kUnsupported or, unless `force` is set, kRefused for what llama.cpp cannot compute;
/// kNotFound, kBadShape and kMalformed where tensors and config disagree; and kLimit.
Source map_model(const Family& family, const Json& config, std::span<const SourceTensor> tensors,
                 const std::filesystem::path& folder, const Circumstances& circumstances,
                 bool force);

/// What the stages of map_model() share.
struct Conversion {
  const Family& family;
  const Settings& settings;
  FolderTensors& tensors;
  Source& result;
  bool force;
  std::uint32_t layers;
  std::uint32_t prediction_layers = 0;  ///< Those that are kept.

  /// Sets a key under the architecture's prefix.
  void set(std::string_view key, Value value) const;
  /// Throws `problem` as kRefused, or with `force` warns of it.
  void refuse_unless_forced(const Error& problem) const;
  /// What the folder's names for a layer start with.
  std::string layer_prefix(std::uint32_t layer) const;
  /// The same for what a prediction layer has besides an ordinary layer's tensors.
  std::string prediction_prefix(std::uint32_t layer) const;
};

void check_limits(const Conversion& conversion);
void add_keys(const Conversion& conversion);
void add_rope(const Conversion& conversion);
void add_tensors(const Conversion& conversion);

}  // namespace quantmill::family
