#include "output_importance.h"

#include <algorithm>

#include "quantmill/quant/codec.h"
#include "quantmill/tensor/pages.h"

namespace quantmill {

std::shared_ptr<const Importance> importance_from_output_norm(
    std::span<const PlannedTensor> tensors, std::uint64_t row_length) {
  constexpr std::uint64_t kLongestRow = 1 << 20;
  std::vector<float> weights;
  for (const std::string_view name : {kOutputNorm, std::string_view("output_norm.bias")}) {
    const auto part = std::ranges::find(tensors, name, &PlannedTensor::name);
    if (part == tensors.end() || part->shape() != Shape{row_length} || row_length > kLongestRow ||
        type_info(part->source.type()).kind != TypeKind::kFloat || part->scale) {
      break;
    }
    populate_pages(part->source.stored());
    std::vector<float> values(row_length);
    decode(part->source.type(), part->source.tensor().bytes().span(), values);
    weights.resize(row_length);
    for (std::size_t i = 0; i < row_length; ++i) weights[i] += values[i] * values[i];
  }
  if (weights.empty() ||
      !std::ranges::all_of(weights, [](float weight) { return weight < 1e30F; })) {
    return nullptr;
  }

  // A column with a small gain still counts: the guess is rough, and an embedding is also looked
  // up.
  std::vector<float> sorted = weights;
  std::ranges::sort(sorted);
  const float median = sorted[sorted.size() / 2];
  if (median == 0) return nullptr;
  // Columns with a large gain tend to have large inputs too, whose mean square is 1. So a weight w
  // becomes (w + median/8) · r / mean(r), with r = w/median held between 1 and 10,000.
  const auto input_of = [&](float weight) { return std::clamp(weight / median, 1.0F, 1e4F); };
  double inputs = 0;
  for (const float weight : weights) inputs += input_of(weight);
  const auto mean_input = static_cast<float>(inputs / static_cast<double>(row_length));
  for (float& weight : weights) weight = (weight + median / 8) * (input_of(weight) / mean_input);
  return std::make_shared<Importance>(
      Importance{Bytes::copy_of(std::as_bytes(std::span(weights))), {1.0F}, true});
}

}  // namespace quantmill
