// Tensors on their way to a type, and what kind each is.
#pragma once

#include <optional>
#include <vector>

#include "importance/importance_index.h"
#include "quantize/types/preset_rules.h"
#include "quantize/types/value_range.h"
#include "quantmill/tools/plan.h"

namespace quantmill {

struct Candidate {
  /// With the type that it has unless a rule changes it.
  PlannedTensor tensor;
  TensorTraits traits = {};
  TensorPlace place = {};
  /// Whether it is a matrix of weights, to which flags, patterns and presets apply.
  bool is_weights = false;
  /// Whether it is a matrix that is kept unless a rule names it.
  bool is_spared = false;
  bool needs_eight_bits = false;
  /// Whether it is so small that a size target gives it 8 bits too: cheap to keep, costly to ruin.
  bool is_cheap = false;
  /// Its entry in the imatrix, or null.
  ImportancePtr importance = {};
  /// What to use where that is missing, or null.
  ImportancePtr guessed_importance = {};
  /// Null unless its weights are so small that some types lose them.
  std::shared_ptr<const TinyWeights> tiny = {};
  /// Where padding added rows of zeros, which lose nothing: the values without them. Else null.
  SourcePtr own_rows = {};
  /// Empty until something has chosen.
  std::optional<TypeChoice> choice = {};
};

/// Whether runners can multiply by a matrix of this type.
bool can_hold_weights(DType type);

bool holds_real_numbers(DType type);

/// Classifies the tensors, which come from `source`, and puts them in llama-quantize's order.
std::vector<Candidate> candidates_of(std::vector<PlannedTensor> tensors, const Source& source,
                                     const ModelTraits& model, const ImportanceIndex& importance);

/// Whether nothing tells which matrices of this model its runner needs as floats.
bool has_unknown_architecture(const ModelTraits& model);

}  // namespace quantmill
