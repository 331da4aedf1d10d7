#include "calibration/probing.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "budget/table_loss_model.h"
#include "importance/encoder_weights.h"
#include "model/keys.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tools/source/source_reader.h"
#include "runner/vector_math.h"
#include "stages/stages.h"

namespace quantmill {
namespace {

constexpr std::size_t kProbeSequences = 3;
constexpr std::size_t kProbeLength = 64;
/// The matrices of one kind fall into this many groups by their depth.
constexpr std::size_t kProbeDepths = 6;
/// A group's error is magnified until it should lose as much as a whole quantized model. There a
/// probe stands out from the noise, and changes as large a share of the experts' choices.
constexpr double kProbedLoss = 0.04;
constexpr double kMostMagnified = 6;

struct ProbedMatrix {
  WeightMatrix matrix;
  std::shared_ptr<const Importance> importance;
  std::optional<std::size_t> stage;  ///< Empty for the lookups in an embedding.
  double expected = 0;               ///< By the table.
};

using ProbeGroup = std::vector<const ProbedMatrix*>;
using ProbeSpan = std::span<const ProbedMatrix* const>;

double expected_of(ProbeSpan group) {
  double sum = 0;
  for (const ProbedMatrix* probed : group) sum += probed->expected;
  return sum;
}

/// Whether a group loses so much more than the table says, against those before it, that one of its
/// matrices may be the cause. In SmolLM2-135M one loses ten times as much as its neighbours.
bool stands_out(double ratio, std::vector<double> earlier) {
  if (earlier.empty()) return false;
  const auto middle = earlier.begin() + std::ssize(earlier) / 2;
  std::ranges::nth_element(earlier, middle);
  return ratio > 2 * *middle;
}

/// The weight, with its rounding error magnified.
WeightRows with_rounding_error(const WeightMatrix& matrix, float factor) {
  return [&matrix, factor](std::uint64_t first, std::span<float> rows) {
    const Shape& shape = matrix.values->shape();
    const std::size_t columns = shape.row_length();
    SourceReader().read_values(*matrix.values, first * columns, rows);
    std::vector<float> weights(columns);
    read_encoder_weights(*matrix.importance, first / (shape.rows() / shape.matrices()) * columns,
                         weights);
    std::vector<std::byte> blocks(byte_size(MeasuredLoss::kType, rows.size()));
    std::vector<float> rounded(rows.size());
    encode(MeasuredLoss::kType, rows, columns, blocks, {weights, Effort::kFast});
    decode(MeasuredLoss::kType, blocks, rounded);
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] += factor * (rounded[i] - rows[i]);
  };
}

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
  const TableLossModel table(matrices, Effort::kFast);
  parallel_for(all.size(), threads, [&](std::size_t i) {
    all[i].expected = table.losses(all[i].matrix, {&MeasuredLoss::kType, 1})[0].value_or(0);
  });
  std::erase_if(all, [](const ProbedMatrix& matrix) { return !(matrix.expected > 0); });
  const auto tied = std::ranges::find_if(
      all, [](const ProbedMatrix& probed) { return probed.matrix.traits.is_embedding; });
  if (tied != all.end()) all.emplace_back(ProbedMatrix(*tied)).stage.reset();
  return all;
}

/// By the name after the layer's number and by depth, in the order of their first stages.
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

/// Holds the clean model's predictions.
class Prober {
 public:
  Prober(Runner& runner, Stages& stages) : runner_(runner), stages_(stages) {
    for (const TokenPlace& place : stages.places()) predictions_[{place.sequence, place.position}];
    divergence({}, {}, true);
  }

  /// Of a group with its own rounding error, which is magnified to measure it.
  double loss_of(ProbeSpan group, double expected, const Stream& from) {
    const double factor = std::clamp(std::sqrt(kProbedLoss / expected), 1.0, kMostMagnified);
    Replacements replacements;
    for (const ProbedMatrix* probed : group) {
      replacements[probed->stage ? probed->matrix.name : lookups_in(probed->matrix.name)] =
          with_rounding_error(probed->matrix, static_cast<float>(factor));
    }
    return divergence(from, replacements, false) / (factor * factor);
  }

 private:
  struct Prediction {
    std::vector<std::uint16_t> probabilities;
    double entropy = 0;
  };

  double divergence(const Stream& from, const Replacements& replacements, bool is_clean) {
    double sum = 0;
    const auto take = [&](std::span<const LogitsSink::Row> rows) {
      std::vector<double> divergences(rows.size());
      parallel_for(rows.size(), runner_.threads(), [&](std::size_t i) {
        Prediction& clean = predictions_.at({rows[i].place.sequence, rows[i].place.position});
        const Softmax softmax = softmax_of(rows[i].logits);
        if (is_clean) {
          clean.probabilities.resize(rows[i].logits.size());
          store_probabilities(rows[i].logits, softmax, clean.probabilities);
        }
        const double entropy = cross_entropy(clean.probabilities, rows[i].logits, softmax);
        if (is_clean) clean.entropy = entropy;
        divergences[i] = entropy - clean.entropy;
      });
      for (const double divergence : divergences) sum += divergence;
    };
    stages_.finish(from, replacements, {.take = take});
    return sum / static_cast<double>(predictions_.size());
  }

  Runner& runner_;
  Stages& stages_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Prediction> predictions_;
};

/// The starts of a few sequences that are long enough, spread over the text.
std::vector<Tokens> probe_text(std::span<const Tokens> text) {
  std::vector<Tokens> sorted(text.begin(), text.end());
  for (Tokens& tokens : sorted) tokens.resize(std::min(tokens.size(), kProbeLength));
  std::ranges::stable_sort(sorted, std::greater(), &Tokens::size);
  std::size_t whole = 0;
  while (whole < sorted.size() && sorted[whole].size() == sorted[0].size()) ++whole;
  whole = std::max(whole, std::min(kProbeSequences, sorted.size()));
  std::vector<Tokens> chosen;
  // Every fifth sequence is a conversation, so a run of neighbours has both kinds.
  for (std::size_t i = whole - std::min(whole, kProbeSequences); i < whole; ++i)
    chosen.push_back(sorted[i]);
  return chosen;
}

}  // namespace

double probing_tokens(Runner& runner) {
  // A probe runs from its first layer on, and a dense layer has about seven kinds of matrices.
  const double groups = std::min(7.0 * static_cast<double>(kProbeDepths),
                                 2.0 * static_cast<double>(runner.inputs().size()));
  return 0.8 * groups * static_cast<double>(kProbeSequences * kProbeLength);
}

ProbedLosses probe_losses(Runner& runner, const Model& model,
                          std::span<const CalibratedInput> inputs, std::span<const Tokens> text,
                          const std::function<void(double)>& progress) {
  double done = 0;
  Stages stages(runner, probe_text(text), [&] { progress(done); });
  const std::vector<ProbedMatrix> matrices =
      probed_matrices(model, stages, inputs, runner.threads());
  const std::vector<ProbeGroup> groups = probe_groups(matrices);
  Prober prober(runner, stages);
  ProbedLosses result;
  std::vector<double> ratios;
  double total = 0;
  Stream clean;
  const std::function<void(ProbeSpan, double)> record = [&](ProbeSpan group, double loss) {
    const double ratio = loss / expected_of(group);
    if (group.size() > 1 && stands_out(ratio, ratios)) {
      for (const ProbeSpan half : {group.first(group.size() / 2), group.subspan(group.size() / 2)})
        record(half, prober.loss_of(half, expected_of(half), clean));
      return;
    }
    ratios.push_back(ratio);
    total += loss;
    for (const ProbedMatrix* probed : group) {
      MeasuredLoss& own = result.losses[probed->matrix.name];
      (probed->stage ? own.in_products : own.in_lookups) =
          static_cast<float>(std::max(ratio, 1e-3) * probed->expected);
    }
  };
  ProbeGroup all;
  for (const ProbeGroup& group : groups) {
    const std::optional<std::size_t> stage = group.front()->stage;
    if (stage && stage != clean.stage) clean = stages.advance(clean, *stage);
    record(group, prober.loss_of(group, expected_of(group), clean));
    // Losses that are partly the table's and partly measured would not be comparable.
    if (!std::isfinite(total)) return {};
    all.insert(all.end(), group.begin(), group.end());
    done += 1 / static_cast<double>(groups.size() + 1);
  }
  if (total > 0) result.additivity = prober.loss_of(all, total, {}) / total;
  return result;
}

}  // namespace quantmill
