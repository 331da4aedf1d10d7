// Giving each tensor its type: by what the user said, else by the preset; then making that fit.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "quantize/preset_rules.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {

/// A tensor on its way to a type.
struct Candidate {
  /// With the type that it has unless a rule changes it.
  PlannedTensor tensor;
  TensorTraits traits = {};
  /// Whether it is a matrix of weights, to which flags, patterns and presets apply.
  bool is_weights = false;
  /// Its entry in the imatrix, or null.
  std::shared_ptr<const Importance> importance = {};
  /// What to use where that is missing, or null.
  std::shared_ptr<const Importance> guessed_importance = {};
  /// Empty until something has chosen.
  std::optional<TypeChoice> choice = {};
};

/// Whether runners can multiply by a matrix of this type.
bool can_hold_weights(DType type);

/// Classifies tensors. Their order is the one in which presets count them.
std::vector<Candidate> candidates_of(std::vector<PlannedTensor> tensors, const Imatrix& imatrix);

/// Chooses for the tensors that the flags, the patterns or `like` name. Throws for a type that
/// weights cannot have and for a pattern that matches nothing.
void choose_by_options(std::vector<Candidate>& candidates, const QuantizeOptions& options,
                       const Model* like, std::vector<std::string>& warnings);

/// Gives a tied embedding that has no choice yet the type of --output-tensor-type, if there is one.
void choose_for_tied_embedding(std::vector<Candidate>& candidates, const QuantizeOptions& options);

/// Chooses for the remaining weights.
void choose_by_preset(std::vector<Candidate>& candidates, const Preset& preset,
                      const ModelTraits& model, const QuantizeOptions& options,
                      std::vector<std::string>& warnings);

}  // namespace quantmill
