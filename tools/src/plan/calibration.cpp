#include "quantmill/tools/plan/calibration.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "importance/feedback_file.h"
#include "importance/imatrix_format.h"
#include "importance/keys/measured_losses.h"
#include "importance/keys/model_record.h"
#include "model/keys.h"
#include "plan/gguf_output.h"
#include "plan/text_output.h"
#include "quantmill/tensor/text.h"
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
      tensors.emplace_back(NamedTensor(weight + std::string(kSumsSuffix), sums));
      tensors.emplace_back(NamedTensor(weight + std::string(kCountsSuffix), counts));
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
    for (const SquareSums* sums : {&input.plain, &input.weighted})
      parts.push_back(checksum_of(std::as_bytes(std::span(sums->squares))));
    for (const std::optional<StoredFeedback>& stored : input.feedback) {
      parts.push_back(stored ? checksum_of(stored->pivots.bytes().span()) + stored->width : 0);
    }
  }
  return checksum_of(std::as_bytes(std::span(parts)));
}

/// Each entry holds means times its chunks. One that no token reached is left out, and such an
/// expert gets ones.
std::string legacy_imatrix_bytes(const Calibration& calibration) {
  std::map<std::string_view, const SquareSums*> entries;
  for (const CalibratedInput& input : calibration.inputs) {
    if (std::ranges::max(input.plain.tokens) == 0) continue;
    for (const std::string& weight : input.weights) entries.emplace(weight, &input.plain);
  }
  std::string bytes;
  const auto add = [&](auto value) { bytes += as_text(std::as_bytes(std::span(&value, 1))); };
  const auto add_count = [&](std::size_t count) { add(static_cast<std::int32_t>(count)); };
  const auto add_text = [&](std::string_view text) {
    add_count(text.size());
    bytes += text;
  };
  add_count(entries.size());
  for (const auto& [name, sums] : entries) {
    const double chunks = std::clamp<double>(
        std::ceil(double{std::ranges::max(sums->tokens)} / calibration.chunk_size), 1, INT32_MAX);
    add_text(name);
    add_count(static_cast<std::size_t>(chunks));
    add_count(sums->squares.size());
    const std::size_t run = sums->squares.size() / sums->tokens.size();
    for (std::size_t i = 0; i < sums->squares.size(); ++i) {
      const float tokens = sums->tokens[i / run];
      add((tokens > 0 ? sums->squares[i] / tokens : 1) * static_cast<float>(chunks));
    }
  }
  add_count(calibration.chunks);
  add_text(calibration.datasets.empty() ? "" : calibration.datasets.front());
  return bytes;
}

bool opens_as_imatrix(const std::filesystem::path& path) {
  try {
    return !Imatrix::open_alone(path).entries.empty();
  } catch (const Error&) {
    return false;
  }
}

/// Still unchecked. `id` ties the imatrix to a companion.
Plan plan_gguf_imatrix(const Calibration& calibration, const std::filesystem::path& imatrix,
                       std::optional<std::uint64_t> id, std::vector<Input> inputs, bool force) {
  Metadata keys;
  keys.set(kGeneralTypeKey, kImatrixType);
  keys.set(kDatasetsKey, Value::array(calibration.datasets));
  keys.set(kChunkCountKey, calibration.chunks);
  keys.set(kChunkSizeKey, calibration.chunk_size);
  if (id) keys.set(kFeedbackIdKey, *id);
  write_model_record(calibration.model, keys);
  write_measured_losses(calibration.losses, keys);
  for (const auto& [key, value] : calibration.more_keys) keys.set(key, value);

  Plan plan;
  plan.inputs = std::move(inputs);
  Output& output = plan.outputs.emplace_back();
  output.name = imatrix;
  output.replace = force ? Replace::kAnyFile : Replace::kSameKind;
  std::vector<PlannedTensor> tensors = imatrix_tensors(calibration);
  add_gguf_file(output, imatrix, std::move(keys), tensors, plan.warnings);
  return plan;
}

}  // namespace

bool has_legacy_name(const std::filesystem::path& imatrix) { return imatrix.extension() == ".dat"; }

Plan plan_imatrix(const Calibration& calibration, const std::filesystem::path& imatrix,
                  std::vector<Input> inputs, bool force) {
  if (!has_legacy_name(imatrix))
    return finished(plan_gguf_imatrix(calibration, imatrix, {}, std::move(inputs), force));
  Plan plan;
  plan.inputs = std::move(inputs);
  plan.outputs.push_back(text_output(imatrix, legacy_imatrix_bytes(calibration)));
  plan.outputs[0].replace = force                       ? Replace::kAnyFile
                            : opens_as_imatrix(imatrix) ? Replace::kWritableFile
                                                        : Replace::kNothing;
  return finished(std::move(plan));
}

Plan plan_calibration(const Calibration& calibration, const std::filesystem::path& imatrix,
                      std::vector<Input> inputs, bool force) {
  const std::uint64_t id = calibration_id(calibration);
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

  Plan plan = plan_gguf_imatrix(calibration, imatrix, id, std::move(inputs), force);
  std::vector<PlannedTensor> tensors = feedback_tensors(calibration);
  add_gguf_file(plan.outputs[0], feedback_path(imatrix), std::move(feedback_keys), tensors,
                plan.warnings);
  return finished(std::move(plan));
}

}  // namespace quantmill
