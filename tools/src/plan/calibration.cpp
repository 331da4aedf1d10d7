#include "quantmill/tools/plan/calibration.h"

#include <algorithm>

#include "importance/feedback_file.h"
#include "model/keys.h"
#include "plan/gguf_output.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {
namespace {

constexpr std::string_view kImatrixType = "imatrix";
constexpr std::string_view kFeedbackType = "imatrix-feedback";

/// As llama-imatrix lays them out: by name, and with a count for each expert but not for each head.
std::vector<PlannedTensor> imatrix_tensors(const Calibration& calibration) {
  std::vector<PlannedTensor> tensors;
  for (const CalibratedInput& input : calibration.inputs) {
    const std::size_t runs = input.has_experts ? input.plain.tokens.size() : 1;
    const Tensor sums =
        Tensor::from_values({runs, input.plain.squares.size() / runs}, input.plain.squares);
    const Tensor counts = Tensor::from_values({runs, 1}, std::span(input.plain.tokens).first(runs));
    for (const std::string& weight : input.weights) {
      tensors.emplace_back(NamedTensor(weight + ".in_sum2", sums));
      tensors.emplace_back(NamedTensor(weight + ".counts", counts));
    }
  }
  std::ranges::sort(tensors, {}, &PlannedTensor::name);
  return tensors;
}

std::vector<PlannedTensor> feedback_tensors(const Calibration& calibration) {
  std::vector<PlannedTensor> tensors;
  for (std::size_t input = 0; input < calibration.inputs.size(); ++input) {
    std::vector<std::int32_t> widths;
    for (const std::optional<StoredFeedback>& stored : calibration.inputs[input].feedback) {
      const std::size_t matrix = widths.size();
      widths.push_back(stored ? static_cast<std::int32_t>(stored->width) : 0);
      if (!stored) continue;
      tensors.emplace_back(NamedTensor(part_name(input, matrix, "order"), stored->order));
      tensors.emplace_back(NamedTensor(part_name(input, matrix, "pivots"), stored->pivots));
      tensors.emplace_back(NamedTensor(part_name(input, matrix, "carry"), stored->carry));
    }
    tensors.emplace_back(NamedTensor(input_part_name(input, "widths"),
                                     Tensor::from_values({widths.size()}, widths)));
    const auto& [tokens, squares] = calibration.inputs[input].weighted;
    if (tokens.empty()) continue;
    tensors.emplace_back(NamedTensor(input_part_name(input, "tokens"),
                                     Tensor::from_values({tokens.size()}, tokens)));
    tensors.emplace_back(
        NamedTensor(input_part_name(input, "squares"),
                    Tensor::from_values({tokens.size(), squares.size() / tokens.size()}, squares)));
  }
  return tensors;
}

/// A hash of the sums, the widths and the pivots, which all else follows from.
std::uint64_t calibration_id(const Calibration& calibration) {
  std::vector<std::uint64_t> parts;
  for (const CalibratedInput& input : calibration.inputs) {
    parts.push_back(checksum_of(std::as_bytes(std::span(input.plain.squares))));
    for (const std::optional<StoredFeedback>& stored : input.feedback) {
      parts.push_back(stored ? checksum_of(stored->pivots.bytes().span()) + stored->width : 0);
    }
  }
  return checksum_of(std::as_bytes(std::span(parts)));
}

}  // namespace

Plan plan_calibration(const Calibration& calibration, const std::filesystem::path& imatrix,
                      std::vector<Input> inputs, bool force) {
  const std::uint64_t id = calibration_id(calibration);
  Metadata imatrix_keys;
  imatrix_keys.set(kGeneralTypeKey, kImatrixType);
  imatrix_keys.set("imatrix.datasets", Value::array(calibration.datasets));
  imatrix_keys.set("imatrix.chunk_count", calibration.chunks);
  imatrix_keys.set("imatrix.chunk_size", calibration.chunk_size);
  imatrix_keys.set(kFeedbackIdKey, id);

  std::vector<std::string> weights;
  std::vector<std::uint32_t> weight_inputs;
  for (std::size_t input = 0; input < calibration.inputs.size(); ++input) {
    std::ranges::copy(calibration.inputs[input].weights, std::back_inserter(weights));
    weight_inputs.resize(weights.size(), input);
  }
  Metadata feedback_keys;
  feedback_keys.set(kGeneralTypeKey, kFeedbackType);
  feedback_keys.set(kFeedbackVersionKey, kFeedbackVersion);
  feedback_keys.set(kFeedbackIdKey, id);
  feedback_keys.set(kFeedbackWeightsKey, Value::array(weights));
  feedback_keys.set(kFeedbackInputsKey, Value::array(weight_inputs));

  Plan plan;
  plan.inputs = std::move(inputs);
  Output& output = plan.outputs.emplace_back();
  output.name = imatrix;
  const std::filesystem::path companion = feedback_path(imatrix);
  output.replace = force ? Replace::kAnyFile : Replace::kSameKind;
  std::vector<PlannedTensor> tensors = imatrix_tensors(calibration);
  add_gguf_file(output, imatrix, std::move(imatrix_keys), tensors, plan.warnings);
  tensors = feedback_tensors(calibration);
  add_gguf_file(output, companion, std::move(feedback_keys), tensors, plan.warnings);
  return finished(std::move(plan));
}

}  // namespace quantmill
