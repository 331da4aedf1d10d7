// How much a tensor's error harms the model's predictions. docs/size-target.md has the reasoning.
#pragma once

#include <map>
#include <span>

#include <set>
#include "quantmill/tools/budget/loss_model.h"

namespace quantmill {

/// How much more a type loses than its squared error says: 1.1 at 3.5 bits, and 3 at 1.5.
double coarseness_factor(DType type);

/// The rounding error of a sample of rows, times a sensitivity from a table of roles and depths. It
/// uses only arithmetic that IEEE 754 fixes, so results are the same on every machine.
class TableLossModel final : public LossModel {
 public:
  /// `model` has all its matrices of weights. The runner multiplies the logits by `logit_gain`.
  TableLossModel(std::span<const WeightMatrix> model, Effort effort, double logit_gain);

  std::vector<std::optional<double>> losses(const WeightMatrix& matrix,
                                            std::span<const DType> types) const override;

 private:
  /// The divergence for each unit of squared relative error.
  double factor_of(const WeightMatrix& matrix, double squared_signal) const;
  bool is_fused_attention(const TensorTraits& tensor) const;
  double role_factor(const WeightMatrix& matrix) const;
  double depth_factor(const TensorTraits& tensor) const;

  /// The matrices of one role between the embedding and the output.
  struct RoleTotal {
    double shares = 0;
    std::set<std::optional<std::uint32_t>> layers;
  };

  Effort effort_;
  double logit_gain_;
  std::map<Role, RoleTotal> roles_;
  std::set<std::optional<std::uint32_t>> prediction_layers_;
  double matrices_ = 0;
  double weights_ = 0;
  double layers_ = 0;
};

}  // namespace quantmill
