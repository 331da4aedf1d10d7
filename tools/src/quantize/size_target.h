// Fitting a model into a budget.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "quantize/types/choose_types.h"

namespace quantmill {

/// Throws kInvalidArgument for a budget that is no size, or that contradicts the other options.
void check_budget(const Target& target, const TypeOptions& options);

/// Lays out candidates that all have their types, and adds to the warnings.
using OutputMaker = std::function<Output(std::vector<Candidate>, std::vector<std::string>&)>;

/// The least damaged model within the budget. Throws kRefused, with the smallest possible size, if
/// there is none. `alignment` is that of the output's tensors.
Output output_within(const Budget& budget, std::vector<Candidate> candidates,
                     const ModelTraits& model, const QuantizeOptions& options,
                     std::uint64_t alignment, const OutputMaker& make_output,
                     std::vector<std::string>& warnings);

/// The preset whose base type holds the most weights, for `general.file_type`. It may be null.
const Preset* nearest_preset(const std::vector<PlannedTensor>& tensors);

}  // namespace quantmill
