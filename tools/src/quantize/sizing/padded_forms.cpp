#include "quantize/sizing/padded_forms.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "model/dimensions/feed_forward.h"
#include "model/keys.h"
#include "quantize/sizing/widened_entry.h"

namespace quantmill {
namespace {

/// By their places.
using PaddedCandidates = std::map<std::size_t, Candidate>;

void pad_network(const FeedForward& network, const std::vector<Candidate>& own,
                 PaddedCandidates& padded) {
  Candidate& down = padded.emplace(network.down, own[network.down]).first->second;
  const Shape shape = down.tensor.shape();
  Widening how{network.padded_width};
  if (down.importance && down.importance->fits(shape)) {
    how.orders = rounding_orders(*down.importance, shape);
    down.importance = widened_entry(*down.importance, shape, how);
  }
  down.tensor.source.values = widen(down.tensor.source.values, shape.rank() - 1, how);
  for (const HiddenAxis& input : network.inputs) {
    Candidate& candidate = padded.emplace(input.tensor, own[input.tensor]).first->second;
    candidate.own_rows = candidate.tensor.source.values;
    how.parts = input.parts;
    candidate.tensor.source.values = widen(candidate.own_rows, input.axis, how);
  }
}

}  // namespace

std::vector<ModelForm> padded_forms(const ModelForm& own, const SiblingScales& scales,
                                    std::vector<std::string>& warnings) {
  std::vector<TensorSpec> specs;
  specs.reserve(own.candidates.size());
  for (const Candidate& candidate : own.candidates)
    specs.push_back({candidate.tensor.name, candidate.tensor.type, candidate.tensor.shape()});
  const auto groups = width_groups(own.metadata, specs, block_values(DType::Q4_K));
  if (!groups) {
    warnings.push_back(fmt::format(
        "`pad_ffn` pads nothing, since zeros are not known to leave this \"{}\" model as it is",
        architecture_of(own.metadata)));
    return {};
  }

  std::vector<ModelForm> forms = {own};
  for (const WidthGroup& group : *groups) {
    PaddedCandidates padded;
    for (const FeedForward& network : group.networks) pad_network(network, own.candidates, padded);
    const auto scaled_apart = std::ranges::find_if(padded, [&](const auto& entry) {
      const SourceTensor& tensor = own.candidates[entry.first].tensor.source;
      return scales.values_of(tensor) != tensor.values;
    });
    if (scaled_apart != padded.end()) {
      warnings.push_back(fmt::format("`pad_ffn` cannot pad {}, since \"{}\" has its scale apart",
                                     group.what, scaled_apart->second.tensor.name));
      continue;
    }
    for (std::size_t i = 0, count = forms.size(); i < count; ++i) {
      ModelForm form = forms[i];
      for (const auto& [place, candidate] : padded) form.candidates[place] = candidate;
      for (const auto& [key, value] : group.padded_keys) form.metadata.set(key, value);
      form.padding += (form.padding.empty() ? "" : " and ") + group.what;
      forms.push_back(std::move(form));
    }
  }
  forms.erase(forms.begin());
  return forms;
}

}  // namespace quantmill
