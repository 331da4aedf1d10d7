#include "probing/groups.h"

#include <algorithm>
#include <map>
#include <string>

#include "budget/table_loss_model.h"
#include "model/keys.h"
#include "quantmill/quant/parallel.h"

namespace quantmill {

std::vector<ProbedMatrix> probed_matrices(const Model& model, const Stages& stages,
                                          std::span<const CalibratedInput> inputs, int threads) {
  const std::string architecture = architecture_of(model.metadata());
  std::vector<ProbedMatrix> all;
  for (std::size_t stage = 0; stage < stages.size(); ++stage) {
    const CalibratedInput& input = inputs[stages.input_of(stage)];
    const SquareSums& sums = input.weighted.tokens.empty() ? input.plain : input.weighted;
    const auto importance = std::make_shared<const Importance>(
        Importance{Bytes::copy_of(std::as_bytes(std::span(sums.squares))), sums.tokens, true});
    for (const std::string& name : input.weights) {
      const NamedTensor& tensor = model.at(name);
      if (!why_not_quantized(name, tensor.shape(), architecture).empty() ||
          tensor.shape().row_length() % block_values(MeasuredLoss::kType) != 0 ||
          !importance->fits(tensor.shape())) {
        continue;
      }
      const bool is_tied = role_of(name) == Role::kEmbedding;
      const TensorTraits traits = {is_tied ? Role::kOutput : role_of(name), is_tied, tensor.shape(),
                                   layer_of(name)};
      all.push_back(
          {{name, traits, stored(tensor), DType::F32, importance.get()}, importance, stage});
    }
  }
  std::vector<WeightMatrix> matrices(all.size());
  std::ranges::transform(all, matrices.begin(), &ProbedMatrix::matrix);
  const TableLossModel table(matrices, Effort::kFast, logit_gain_of(model.metadata()));
  parallel_for(all.size(), threads, [&](std::size_t i) {
    all[i].expected = table.losses(all[i].matrix, {&MeasuredLoss::kType, 1})[0].value_or(0);
  });
  std::erase_if(all, [](const ProbedMatrix& matrix) { return !(matrix.expected > 0); });
  const auto tied = std::ranges::find_if(
      all, [](const ProbedMatrix& probed) { return probed.matrix.traits.is_embedding; });
  if (tied != all.end()) all.emplace_back(ProbedMatrix(*tied)).stage.reset();
  return all;
}

std::vector<ProbeGroup> probe_groups(std::span<const ProbedMatrix> matrices) {
  std::map<std::string, ProbeGroup> kinds;
  for (const ProbedMatrix& probed : matrices) {
    const std::string& name = probed.matrix.name;
    kinds[!probed.stage                ? lookups_in(name)
          : probed.matrix.traits.layer ? name.substr(name.find('.', std::size("blk.")))
                                       : name]
        .push_back(&probed);
  }
  std::vector<ProbeGroup> groups;
  for (const auto& [kind, members] : kinds) {
    // The first and the last layer are unlike their neighbours, so they stand alone.
    const std::size_t inner = members.size() - std::min<std::size_t>(members.size(), 2);
    const auto depth_of = [&](std::size_t i) {
      if (i == 0 || i > inner) return i == 0 ? 0 : kProbeDepths;
      return 1 + (i - 1) * (kProbeDepths - 2) / inner;
    };
    for (std::size_t i = 0; i < members.size(); ++i) {
      if (i == 0 || depth_of(i) != depth_of(i - 1)) groups.emplace_back();
      groups.back().push_back(members[i]);
    }
  }
  std::ranges::stable_sort(groups, {},
                           [](const ProbeGroup& group) { return group.front()->stage; });
  return groups;
}

}  // namespace quantmill
