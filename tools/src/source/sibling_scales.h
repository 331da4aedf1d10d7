// Folding "X.scale" into "X.weight".
#pragma once

#include <span>
#include <string_view>
#include <unordered_map>

#include "quantmill/tools/source/source.h"

namespace quantmill {

/// The weights of a model whose types keep part of their scale in a sibling.
class SiblingScales {
 public:
  struct Folded {
    std::string sibling;
    SourcePtr values;   ///< Null if the sibling is not one finite factor, or one for each expert.
    std::string place;  ///< Of the sibling.
  };

  explicit SiblingScales(std::span<const SourceTensor> tensors);

  /// Null unless the weight has such a sibling. Throws kMalformed if that is of no use.
  const Folded* find(const std::string& weight) const;

  /// The tensor's values, times its sibling if it has one that is of use.
  const SourcePtr& values_of(const SourceTensor& tensor) const;

 private:
  std::unordered_map<std::string, Folded> by_weight_;
};

}  // namespace quantmill
