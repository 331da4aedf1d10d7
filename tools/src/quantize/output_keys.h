// The keys that say how a model was quantized.
#pragma once

#include "importance/importance_index.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {

/// The preset that `general.file_type` names, or null.
const Preset* preset_of(const Metadata& metadata);

void apply_overrides(Metadata& metadata, const MetadataOptions& options);

/// How one model was made.
struct Making {
  const Target& target;
  const Preset* preset;  ///< The target's, or that of `like`. It may be null.
  /// A model whose file type stands in for one that the preset lacks, or null.
  const Metadata* example;
  const std::vector<PlannedTensor>& tensors;
  bool is_padded;
};

/// `source` with those keys, and the overrides.
Metadata output_keys(const Metadata& source, const Making& making, const QuantizeOptions& options,
                     const ImportanceIndex& importance);

}  // namespace quantmill
