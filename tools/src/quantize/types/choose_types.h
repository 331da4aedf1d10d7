// Giving each tensor its type: by what the user said, else by the preset.
#pragma once

#include <string>
#include <vector>

#include "quantize/types/candidates.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {

/// Chooses for the tensors that the options or `like` name. Throws for a type that weights cannot
/// have and for a pattern that matches nothing.
void choose_by_options(std::vector<Candidate>& candidates, const QuantizeOptions& options,
                       const Model* like, std::vector<std::string>& warnings);

/// Gives a tied embedding that has no choice yet the output's type, if the options have one.
void choose_for_tied_embedding(std::vector<Candidate>& candidates, const TypeOptions& options);

/// Chooses for the remaining weights.
void choose_by_preset(std::vector<Candidate>& candidates, const Preset& preset,
                      const ModelTraits& model, const TypeOptions& options,
                      std::vector<std::string>& warnings);

/// Gives the floats that a diffusion model keeps a type that its runners load, and warns of chosen
/// types that they decode slowly.
void suit_to_diffusion(std::vector<Candidate>& candidates, std::vector<std::string>& warnings);

/// The start of a message about the model whose types are taken.
std::string example_place(const Model& like);

}  // namespace quantmill
