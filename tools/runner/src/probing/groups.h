// The matrices whose loss is measured, in groups of one kind and depth.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "quantmill/tools/budget/loss_model.h"
#include "quantmill/tools/plan/calibration.h"
#include "stages/stages.h"

namespace quantmill {

/// The matrices of one kind fall into this many groups by their depth.
inline constexpr std::size_t kProbeDepths = 6;

struct ProbedMatrix {
  WeightMatrix matrix;
  std::shared_ptr<const Importance> importance;
  std::optional<std::size_t> stage;  ///< Empty for the lookups in an embedding.
  double expected = 0;               ///< By the table.
};

using ProbeGroup = std::vector<const ProbedMatrix*>;
using ProbeSpan = std::span<const ProbedMatrix* const>;

/// Those of the model's matrices that have a stage and can be rounded. A tied embedding comes
/// twice.
std::vector<ProbedMatrix> probed_matrices(const Model& model, const Stages& stages,
                                          std::span<const CalibratedInput> inputs, int threads);

/// By the name after the layer's number and by depth, in the order of their first stages.
std::vector<ProbeGroup> probe_groups(std::span<const ProbedMatrix> matrices);

}  // namespace quantmill
