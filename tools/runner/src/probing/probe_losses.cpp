#include "probing/probe_losses.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "importance/encoder_weights.h"
#include "probing/groups.h"
#include "quantmill/quant/parallel.h"
#include "quantmill/tools/source/source_reader.h"
#include "runner/vector_math.h"

namespace quantmill {
namespace {

constexpr std::size_t kProbeSequences = 3;
constexpr std::size_t kProbeLength = 64;
/// A group's error is magnified until it should lose as much as a whole quantized model. There a
/// probe stands out from the noise, and changes as large a share of the experts' choices.
constexpr double kProbedLoss = 0.04;
constexpr double kMostMagnified = 6;
/// Losses are taken to add up within this factor.
constexpr double kAdditiveWithin = 1.5;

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

void add_rounding(ProbeSpan group, double factor, Replacements& replacements) {
  for (const ProbedMatrix* probed : group) {
    replacements[probed->stage ? probed->matrix.name : lookups_in(probed->matrix.name)] =
        with_rounding_error(probed->matrix, static_cast<float>(factor));
  }
}

/// Measures against one model: the clean one, or that with the `rounded` matrices.
class Prober {
 public:
  Prober(Stages& stages, ProbeSpan rounded, int threads) : stages_(stages), threads_(threads) {
    for (const TokenPlace& place : stages.places()) predictions_[{place.sequence, place.position}];
    add_rounding(rounded, 1, background_);
    divergence({}, background_, true);
  }

  /// Groups come in the order of their first stages.
  void measure(ProbeSpan group) {
    const std::optional<std::size_t> stage = group.front()->stage;
    if (stage && stage != stream_.stage)
      stream_ = stages_.advance(stream_, *stage, {.replacements = &background_});
    measure_from_here(group);
  }

  /// Of all that were measured, with their errors at once.
  double loss_together(ProbeSpan all) { return loss_of(all, total, {}); }

  MeasuredLosses losses;
  double total = 0;

 private:
  struct Prediction {
    std::vector<std::uint16_t> probabilities;
    double entropy = 0;
  };

  double divergence(const Stream& from, const Replacements& replacements, bool is_base) {
    double sum = 0;
    const auto take = [&](std::span<const LogitsSink::Row> rows) {
      std::vector<double> divergences(rows.size());
      parallel_for(rows.size(), threads_, [&](std::size_t i) {
        Prediction& base = predictions_.at({rows[i].place.sequence, rows[i].place.position});
        const Softmax softmax = softmax_of(rows[i].logits);
        if (is_base) {
          base.probabilities.resize(rows[i].logits.size());
          store_probabilities(rows[i].logits, softmax, base.probabilities);
        }
        const double entropy = cross_entropy(base.probabilities, rows[i].logits, softmax);
        if (is_base) base.entropy = entropy;
        divergences[i] = entropy - base.entropy;
      });
      for (const double divergence : divergences) sum += divergence;
    };
    stages_.finish(from, replacements, {.take = take});
    return sum / static_cast<double>(predictions_.size());
  }

  void measure_from_here(ProbeSpan group) {
    const double expected = expected_of(group);
    const double ratio = loss_of(group, expected, stream_) / expected;
    if (group.size() > 1 && stands_out(ratio, ratios_)) {
      measure_from_here(group.first(group.size() / 2));
      measure_from_here(group.subspan(group.size() / 2));
      return;
    }
    total += ratio * expected;
    if (std::isfinite(ratio)) ratios_.push_back(ratio);
    for (const ProbedMatrix* probed : group) {
      MeasuredLoss& own = losses[probed->matrix.name];
      (probed->stage ? own.in_products : own.in_lookups) =
          static_cast<float>(std::max(ratio, 1e-3) * probed->expected);
    }
  }

  double loss_of(ProbeSpan group, double expected, const Stream& from) {
    const double factor = std::clamp(std::sqrt(kProbedLoss / expected), 1.0, kMostMagnified);
    Replacements replacements = background_;
    add_rounding(group, background_.empty() ? factor : 1 + factor, replacements);
    return divergence(from, replacements, false) / (factor * factor);
  }

  Stages& stages_;
  int threads_;
  Replacements background_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Prediction> predictions_;
  Stream stream_;
  std::vector<double> ratios_;  ///< Of each group's loss to the table's.
};

/// The starts of a few sequences that are long enough.
std::vector<Tokens> probe_text(std::span<const Tokens> text) {
  std::vector<Tokens> sorted(text.begin(), text.end());
  for (Tokens& tokens : sorted) tokens.resize(std::min(tokens.size(), kProbeLength));
  std::ranges::stable_sort(sorted, std::greater(), &Tokens::size);
  std::size_t whole = 0;
  while (whole < sorted.size() && sorted[whole].size() == sorted[0].size()) ++whole;
  whole = std::max(whole, std::min(kProbeSequences, sorted.size()));
  std::vector<Tokens> chosen;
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
  Stages stages(runner, probe_text(text), [&] { progress(std::min(done, 1.0)); });
  const std::vector<ProbedMatrix> matrices =
      probed_matrices(model, stages, inputs, runner.threads());
  const std::vector<ProbeGroup> groups = probe_groups(matrices);
  ProbeGroup all;
  for (const ProbeGroup& group : groups) all.insert(all.end(), group.begin(), group.end());

  ProbedLosses result;
  for (const bool is_inside : {false, true}) {
    Prober prober(stages, is_inside ? ProbeSpan(all) : ProbeSpan(), runner.threads());
    for (const ProbeGroup& group : groups) {
      prober.measure(group);
      done += 1 / static_cast<double>(groups.size() + 1);
    }
    // Losses that were partly the table's and partly measured would not be comparable.
    if (!std::isfinite(prober.total) || prober.total <= 0) break;
    result.losses = std::move(prober.losses);
    result.are_from_inside = is_inside;
    if (is_inside) break;
    const double additivity = prober.loss_together(all) / prober.total;
    if (!std::isfinite(additivity)) break;
    result.additivity = additivity;
    if (additivity <= kAdditiveWithin && additivity * kAdditiveWithin >= 1) break;
  }
  return result;
}

}  // namespace quantmill
