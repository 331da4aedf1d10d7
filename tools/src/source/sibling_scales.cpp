#include "source/sibling_scales.h"

#include <vector>

#include "model/sibling_scale.h"
#include "quantmill/quant/codec.h"
#include "quantmill/tools/source/source_reader.h"

namespace quantmill {

SiblingScales::SiblingScales(std::span<const SourceTensor> tensors) {
  std::unordered_map<std::string, const SourceTensor*> weight_by_sibling;
  for (const SourceTensor& tensor : tensors) {
    if (!owns_sibling_scale(tensor.stored_type) || tensor.shape().elements() == 0) continue;
    if (auto name = sibling_scale_name(tensor.name)) weight_by_sibling.emplace(*name, &tensor);
  }
  SourceReader reader;
  for (const SourceTensor& sibling : tensors) {
    const auto found = weight_by_sibling.find(sibling.name);
    if (found == weight_by_sibling.end()) continue;
    const SourceTensor& weight = *found->second;
    Folded& folded = by_weight_[weight.name] = {sibling.name, nullptr, sibling.values->place()};
    if (!is_sibling_scale(weight.shape(), sibling.shape())) continue;
    std::vector<float> factors(sibling.shape().elements());
    reader.read_values(*sibling.values, 0, factors);
    if (all_finite(DType::F32, std::as_bytes(std::span(factors)))) {
      folded.values = scaled(weight.values, sibling.values);
    }
  }
}

const SiblingScales::Folded* SiblingScales::find(const std::string& weight) const {
  const auto found = by_weight_.find(weight);
  if (found == by_weight_.end()) return nullptr;
  if (!found->second.values) {
    throw Error(ErrorCode::kMalformed,
                found->second.place + " must hold one finite factor, or one for each expert");
  }
  return &found->second;
}

const SourcePtr& SiblingScales::values_of(const SourceTensor& tensor) const {
  const auto found = by_weight_.find(tensor.name);
  return found != by_weight_.end() && found->second.values ? found->second.values : tensor.values;
}

}  // namespace quantmill
