// Loops over whole rows of logits and activations. They are optimised in every kind of build.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace quantmill {

float mean_square(std::span<const float> values) noexcept;

/// Adds `weight` times each value's square to its sum.
void add_squares(std::span<const float> values, float weight, std::span<double> sums) noexcept;

/// What turns a row of logits into probabilities: p = exp((logit − largest) / temperature) / sum.
struct Softmax {
  std::size_t top;  ///< The first of the likeliest tokens.
  float largest;
  double sum;  ///< NaN if a logit is NaN or +∞.
};

Softmax softmax_of(std::span<const float> logits, float temperature = 1) noexcept;

/// The token at which the probabilities first add up to more than `share`, which lies in [0, 1).
std::size_t draw_token(std::span<const float> logits, const Softmax& softmax, float temperature,
                       double share) noexcept;

/// Writes the probabilities as BF16.
void store_probabilities(std::span<const float> logits, const Softmax& softmax,
                         std::span<std::uint16_t> stored) noexcept;

/// −Σ p·log q, of stored probabilities p and the probabilities q of `logits`.
double cross_entropy(std::span<const std::uint16_t> stored, std::span<const float> logits,
                     const Softmax& softmax) noexcept;

}  // namespace quantmill
