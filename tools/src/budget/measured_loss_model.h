// Losses that calibration measured in the model itself.
#pragma once

#include <span>

#include "budget/table_loss_model.h"

namespace quantmill {

/// Scales a matrix's measured loss by how its rounding error in each type compares with that in the
/// measured one. Matrices without a measurement are left to the table.
class MeasuredLossModel final : public LossModel {
 public:
  /// As TableLossModel takes them.
  MeasuredLossModel(std::span<const WeightMatrix> model, Effort effort, double logit_gain);

  std::vector<std::optional<double>> losses(const WeightMatrix& matrix,
                                            std::span<const DType> types) const override;

 private:
  TableLossModel table_;
  Effort effort_;
};

}  // namespace quantmill
