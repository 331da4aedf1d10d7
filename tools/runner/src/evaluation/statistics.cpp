#include "evaluation/statistics.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace quantmill {

Estimate mean_over_sequences(std::span<const double> sums, std::span<const std::uint32_t> counts) {
  const double tokens = std::accumulate(counts.begin(), counts.end(), 0.0);
  const double mean = std::accumulate(sums.begin(), sums.end(), 0.0) / tokens;
  if (sums.size() < 2) return {mean};
  double squares = 0;
  for (std::size_t i = 0; i < sums.size(); ++i) squares += std::pow(sums[i] - mean * counts[i], 2);
  const auto sequences = static_cast<double>(sums.size());
  return {mean, std::sqrt(squares * sequences / (sequences - 1)) / tokens};
}

void Percentiles::add(float value) {
  ++counts_[value > 0 ? std::bit_cast<std::uint32_t>(value) >> 16 : 0];
  ++total_;
}

double Percentiles::at(double share) const {
  // It lies between the values of two neighbouring ranks.
  const double rank = share * static_cast<double>(total_ - 1);
  const auto value_of = [&](double wanted) -> double {
    for (const auto& [bin, count] : counts_) {
      wanted -= static_cast<double>(count);
      if (wanted < 0) return bin == 0 ? 0 : std::bit_cast<float>(bin << 16 | 0x8000);
    }
    return 0;
  };
  return std::lerp(value_of(std::floor(rank)), value_of(std::ceil(rank)), rank - std::floor(rank));
}

}  // namespace quantmill
