#include "importance/output_importance.h"

#include <algorithm>

#include "quantmill/tools/source/source_reader.h"

namespace quantmill {

std::shared_ptr<const Importance> importance_from_output_norm(std::span<const SourceTensor> tensors,
                                                              std::uint64_t row_length) {
  constexpr std::uint64_t kLongestRow = 1 << 20;
  // A normed input has a mean square of 1, but a few huge columns take much of that.
  constexpr float kInput = 0.5F;
  std::vector<float> weights;
  for (const std::string_view name : {kOutputNorm, std::string_view("output_norm.bias")}) {
    const auto part = std::ranges::find(tensors, name, &SourceTensor::name);
    if (part == tensors.end() || part->shape() != Shape{row_length} || row_length > kLongestRow ||
        type_info(part->values->type()).kind != TypeKind::kFloat) {
      break;
    }
    std::vector<float> values(row_length);
    SourceReader().read_values(*part->values, 0, values);
    weights.resize(row_length);
    for (std::size_t i = 0; i < row_length; ++i) weights[i] += kInput * values[i] * values[i];
  }
  if (weights.empty() ||
      !std::ranges::all_of(weights, [](float weight) { return weight < 1e30F; })) {
    return nullptr;
  }
  if (2 * std::ranges::count(weights, 0.0F) > std::ssize(weights)) return nullptr;
  return std::make_shared<Importance>(
      Importance{.sums = Bytes::copy_of(std::as_bytes(std::span(weights))),
                 .counts = {1.0F},
                 .known = true,
                 .guessed = true});
}

}  // namespace quantmill
