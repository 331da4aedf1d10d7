#include "plan/fold_scales.h"

#include <set>

namespace quantmill {

void fold_sibling_scales(const SiblingScales& scales, std::vector<PlannedTensor>& tensors) {
  std::set<std::string_view> gone;
  for (PlannedTensor& tensor : tensors) {
    const SiblingScales::Folded* folded =
        tensor.is_copy() ? nullptr : scales.find(tensor.source.name);
    if (folded == nullptr) continue;
    tensor.source.values = folded->values;
    tensor.reason += "; its scale is folded in";
    gone.insert(folded->sibling);
  }
  std::erase_if(tensors, [&](const PlannedTensor& t) { return gone.contains(t.source.name); });
}

}  // namespace quantmill
