// Telling whether an imatrix was made with a model: by its record of it, and by its layers.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "quantmill/tools/importance/imatrix.h"
#include "quantmill/tools/source/source.h"

namespace quantmill {

/// The model's name, and samples of a few of its layers' matrices.
ModelRecord record_model(const Source& source);

void write_model_record(const ModelRecord& record, Metadata& keys);
/// Throws kMalformed if the keys disagree.
ModelRecord read_model_record(const Metadata& keys);

/// Whether most samples that both have point elsewhere. Rounding to any type and fine-tuning leave
/// them alike.
bool are_of_other_models(const ModelRecord& a, const ModelRecord& b);
bool are_of_other_models(const ModelRecord& record, const Source& source);

/// Its name in quotes, or "a model without a name".
std::string recorded_name(const ModelRecord& record);

/// The last layer with an entry, but for prediction layers, which converters may drop.
std::optional<std::uint32_t> last_main_layer(const Imatrix& imatrix);

}  // namespace quantmill
