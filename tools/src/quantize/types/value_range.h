// Weights that are too small for a type's scales.
#pragma once

#include <memory>
#include <vector>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// A sample of a matrix whose weights are all small.
class TinyWeights {
 public:
  /// Below this, some type that has scales starts to lose weights.
  static constexpr float kScaledTypesCeiling = 0x1p-10F;

  /// Null if a sampled weight reaches `ceiling`, which mostly the first does, or all are zero.
  static std::shared_ptr<const TinyWeights> of(const TensorSource& source, float ceiling);

  /// Whether `type` holds them about as well as it holds weights of an ordinary size.
  bool fit(DType type) const;

  float largest() const noexcept { return largest_; }

 private:
  std::vector<float> values_;
  float largest_ = 0;
};

/// Throws kRefused if the tensor is to become NVFP4 and too many of its weights would be lost.
/// Runners may ignore a sibling, so none is written, and the blocks alone reach down only to 2^-10.
void check_nvfp4_range(const PlannedTensor& tensor);

}  // namespace quantmill
