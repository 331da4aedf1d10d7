#include "importance/encoder_weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

namespace quantmill {
namespace {

/// Zero means that nothing is known of a column, and padding has no inputs at all.
bool is_measured(float weight) { return weight > 0 && weight != kIdleWeight; }

float median_of(std::span<const float> weights) {
  std::vector<float> known(weights.begin(), weights.end());
  std::erase_if(known, [](float weight) { return !is_measured(weight); });
  if (known.empty()) return 0;
  const auto middle = known.begin() + std::ssize(known) / 2;
  std::ranges::nth_element(known, middle);
  return *middle;
}

/// After few tokens, some columns look idle by chance, and an encoder would sacrifice them.
void flatten(std::span<float> weights, float tokens) {
  const float share = 8 / std::sqrt(std::max(tokens, 1.0F)) - 0.125F;  // None from 4,096 tokens on.
  if (share <= 0) return;
  const float floor = share * median_of(weights);
  for (float& weight : weights) {
    if (is_measured(weight)) weight = std::min(weight + floor, std::numeric_limits<float>::max());
  }
}

/// Behind a norm, the columns with a large gain may have large inputs too, and protecting a few
/// costs little. One with a small gain still counts, since an embedding is also looked up.
void sharpen(std::span<float> weights) {
  const float median = median_of(weights);
  if (median == 0) return;
  for (float& weight : weights) {
    weight = (weight + median / 8) * std::clamp(weight / median, 1.0F, 1e4F);
  }
}

}  // namespace

void read_encoder_weights(const Importance& entry, std::uint64_t first, std::span<float> weights) {
  entry.read(first, weights);
  if (entry.guessed) return sharpen(weights);
  // An entry with no count above 1 holds means, of any number of tokens.
  if (std::ranges::max(entry.counts) <= 1) return;
  const float count = entry.counts[first / (entry.size() / entry.counts.size())];
  flatten(weights, count * entry.tokens_per_count);
}

}  // namespace quantmill
