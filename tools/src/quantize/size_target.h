// Fitting a model into a budget.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "quantize/sizing/expected_losses.h"
#include "quantize/types/choose_types.h"
#include "quantize/types/remarks.h"

namespace quantmill {

/// Throws kInvalidArgument for a budget that is no size, or that contradicts the other options.
void check_budgets(std::span<const Target> targets, const TypeOptions& options);

/// One model as it would be written, and what there is to say of it.
struct Draft {
  Output output;
  std::vector<Remark> remarks = {};
};

/// One of the shapes in which a model computes the same: its own, or a padded one.
struct ModelForm {
  Metadata metadata;
  std::vector<Candidate> candidates;
  std::string padding = {};  ///< What was padded, for a message. Empty if nothing.
};

/// What all budgets of a plan have in common.
struct BudgetContext {
  std::span<const ModelForm> forms;  ///< The model's own comes first.
  const ModelTraits& model;
  const QuantizeOptions& options;
  std::uint64_t alignment;  ///< Of the output's tensors.
  ExpectedLosses& losses;
};

/// Lays out a form's candidates, which all have their types. For a budget of memory, the output has
/// its estimate.
using DraftMaker = std::function<Draft(const ModelForm&, std::vector<Candidate>)>;

struct FittedModel {
  Draft draft;
  const ModelForm* form;
};

/// The least damaged model within the budget, in any of the forms; of equal ones the first. Throws
/// kRefused, with the smallest possible size, if there is none.
FittedModel fit_into(const Budget& budget, const BudgetContext& context, const DraftMaker& make);

/// The preset whose base type holds the most weights, for `general.file_type`. It may be null.
const Preset* nearest_preset(const std::vector<PlannedTensor>& tensors);

}  // namespace quantmill
