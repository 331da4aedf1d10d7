// How much a tensor's error harms the model's predictions. docs/size-target.md has the reasoning.
#pragma once

#include <map>
#include <span>

#include "quantize/choose_types.h"

namespace quantmill {

/// It uses only arithmetic that IEEE 754 fixes, so results are the same on every machine.
class Sensitivity {
 public:
  explicit Sensitivity(std::span<const Candidate> candidates);

  /// Roughly the KL divergence that a matrix of weights adds, from an RoundingTrial of it. The
  /// signal is above zero.
  double damage(const Candidate& candidate, double squared_error, double squared_signal) const;

 private:
  /// The divergence for each unit of squared relative error.
  double factor_of(const Candidate& candidate, double squared_signal) const;
  double role_factor(Role role) const;
  double depth_factor(const TensorTraits& tensor) const;

  std::map<Role, double> counts_;  ///< Of the matrices between the embedding and the output.
  double matrices_ = 0;
  double weights_ = 0;
  double layers_ = 0;
};

}  // namespace quantmill
