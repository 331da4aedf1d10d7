// The keys that say how a model was quantized.
#pragma once

#include "importance/importance_index.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {

/// The preset that `general.file_type` names, or null.
const Preset* preset_of(const Metadata& metadata);

void apply_overrides(Metadata& metadata, const MetadataOptions& options);

/// `source` with those keys, and the overrides. Where the preset is null or has no id, the file
/// type is that of `example`, which may be null too.
Metadata output_keys(const Metadata& source, const Preset* preset, const Metadata* example,
                     const MetadataOptions& options, const ImportanceIndex& importance);

}  // namespace quantmill
