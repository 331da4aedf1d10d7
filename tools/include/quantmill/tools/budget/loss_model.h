// What a size target asks in order to choose: how much each matrix loses in each type.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "quantmill/quant/codec.h"
#include "quantmill/tools/importance/imatrix.h"
#include "quantmill/tools/model/roles.h"
#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

struct WeightMatrix {
  std::string name;  ///< In the output.
  TensorTraits traits;
  SourcePtr values;
  DType own_type = DType::F32;  ///< In which it loses nothing.
  /// What it will be encoded with, or null.
  const Importance* importance = nullptr;
};

/// Many threads may call it.
class LossModel {
 public:
  virtual ~LossModel() = default;

  /// For each of `types`, whose blocks divide the rows: roughly the KL divergence that the model
  /// gains if this matrix has it, or empty if the type cannot hold the values. Losses are taken to
  /// add up.
  virtual std::vector<std::optional<double>> losses(const WeightMatrix& matrix,
                                                    std::span<const DType> types) const = 0;
};

}  // namespace quantmill
