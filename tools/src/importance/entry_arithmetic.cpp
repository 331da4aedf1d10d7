#include "importance/entry_arithmetic.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

namespace quantmill {
namespace {

std::vector<float> all_weights(const Importance& entry) {
  std::vector<float> weights(entry.size());
  entry.read(0, weights);
  return weights;
}

double tokens_at(const Importance& entry, std::uint64_t place) {
  const float count = entry.counts[place / (entry.size() / entry.counts.size())];
  return entry.known ? static_cast<double>(count) * entry.tokens_per_count : 0;
}

/// `tokens` has the count of each equal run of `means`.
ImportancePtr entry_of(std::vector<float> means, const std::vector<double>& tokens, bool known,
                       std::optional<MeasuredLoss> loss) {
  Importance entry{
      .sums = {}, .counts = {tokens.begin(), tokens.end()}, .known = known, .loss = loss};
  const std::size_t run = means.size() / tokens.size();
  for (std::size_t i = 0; i < means.size(); ++i) {
    means[i] = std::min(means[i] * entry.counts[i / run], std::numeric_limits<float>::max());
  }
  entry.sums = Bytes::copy_of(std::as_bytes(std::span(means)));
  return std::make_shared<Importance>(std::move(entry));
}

}  // namespace

ImportancePtr pooled(const Importance& a, const Importance& b) {
  std::vector<float> means = all_weights(a);
  const std::vector<float> others = all_weights(b);
  std::vector<double> tokens(std::lcm(a.counts.size(), b.counts.size()));
  const std::size_t run = means.size() / tokens.size();
  for (std::size_t first = 0; first < means.size(); first += run) {
    const double own = tokens_at(a, first);
    const double total = own + tokens_at(b, first);
    tokens[first / run] = total;
    for (std::size_t i = first; total > 0 && i < first + run; ++i) {
      means[i] = static_cast<float>((means[i] * own + others[i] * (total - own)) / total);
    }
  }
  const bool holds_means = std::ranges::max(a.counts) <= 1 && std::ranges::max(b.counts) <= 1;
  if (holds_means) {
    for (double& count : tokens) count = std::min(count, 1.0);
  }
  std::optional<MeasuredLoss> loss = a.loss ? a.loss : b.loss;
  if (a.loss && b.loss) {
    loss = {std::midpoint(a.loss->in_products, b.loss->in_products),
            std::midpoint(a.loss->in_lookups, b.loss->in_lookups)};
  }
  return entry_of(std::move(means), tokens, a.known || b.known, loss);
}

ImportancePtr same_for_each(const Importance& entry, std::uint64_t row_length,
                            std::uint64_t matrices) {
  const std::vector<float> weights = all_weights(entry);
  const std::uint64_t runs = weights.size() / row_length;
  std::vector<float> means(row_length * matrices);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    means[i % row_length] += weights[i] / static_cast<float>(runs);
  }
  for (std::size_t i = row_length; i < means.size(); ++i) means[i] = means[i - row_length];
  return entry_of(std::move(means), {std::ranges::max(entry.counts) <= 1 ? 1 : tokens_at(entry, 0)},
                  entry.known, entry.loss);
}

}  // namespace quantmill
