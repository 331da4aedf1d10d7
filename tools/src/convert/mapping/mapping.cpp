#include "convert/mapping/mapping.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "model/keys.h"

namespace quantmill::family {
namespace {

/// Goes by the tensors, since fine-tuning drops such layers and leaves the config as it was.
void find_prediction_layers(Conversion& conversion) {
  const Names& names = conversion.family.names;
  if (names.prediction_sign.empty()) return;
  const bool kept = std::ranges::any_of(conversion.family.parts,
                                        [](const Part& part) { return !part.prediction.empty(); });
  // With a prefix of their own, they would all share its tensors.
  const std::uint32_t end = names.prediction.empty() ? kMostLayers : conversion.layers + 1;
  std::size_t left_out = 0;
  for (std::uint32_t layer = conversion.layers; layer < std::min(end, kMostLayers); ++layer) {
    const std::string prefix = conversion.prediction_prefix(layer);
    if (conversion.tensors.find(prefix + std::string(names.prediction_sign)) == nullptr) break;
    if (kept) {
      ++conversion.prediction_layers;
    } else {
      left_out += conversion.tensors.leave_out(prefix);
    }
  }
  if (left_out == 0) return;
  conversion.result.warnings.push_back(fmt::format(
      "{} tensors for multi-token prediction are left out; they do not change the logits",
      left_out));
}

}  // namespace

void Conversion::set(std::string_view key, Value value) const {
  result.metadata.set(fmt::format("{}.{}", family.architecture, key), std::move(value));
}

void Conversion::refuse_unless_forced(const Error& problem) const {
  if (!force) {
    throw Error(ErrorCode::kRefused, fmt::format("{}; `force` converts it anyway", problem.what()));
  }
  result.warnings.emplace_back(problem.what());
}

std::string Conversion::layer_prefix(std::uint32_t layer) const {
  const Names& names = family.names;
  if (layer < layers || names.prediction.empty()) return fmt::format("{}{}.", names.layers, layer);
  return fmt::format("{}{}{}.", names.prediction, names.layers, layer - layers);
}

std::string Conversion::prediction_prefix(std::uint32_t layer) const {
  const std::string_view own = family.names.prediction;
  return own.empty() ? layer_prefix(layer) : std::string(own);
}

Source map_model(const Family& family, const Json& config, std::span<const SourceTensor> tensors,
                 const std::filesystem::path& folder, const Circumstances& circumstances,
                 bool force) {
  Source result;
  result.kind = Source::Kind::kCheckpoint;
  result.metadata.set(kArchitectureKey, family.architecture);
  FolderTensors names(tensors, family, folder.string());
  const Settings settings(family, config, (folder / "config.json").string(), names, circumstances);
  Conversion conversion{family, settings, names,
                        result, force,    settings.count("Layers", {}, 1, kMostLayers)};
  if (settings.holds("tie_word_embeddings")) names.adopt_output();
  find_prediction_layers(conversion);
  check_limits(conversion);
  add_keys(conversion);
  if (family.rope.used) add_rope(conversion);
  add_tensors(conversion);
  names.check_rest(circumstances.spare, result.warnings);
  return result;
}

}  // namespace quantmill::family
