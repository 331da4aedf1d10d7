#include "quantmill/tools/plan/calibration.h"

#include <fmt/core.h>

#include <algorithm>

#include "importance/feedback_reader.h"
#include "model/keys.h"
#include "plan/gguf_output.h"
#include "quantmill/tensor/pages.h"
#include "run/fingerprint.h"

namespace quantmill {
namespace {

constexpr std::uint32_t kFeedbackVersion = 1;
constexpr std::string_view kFeedbackVersionKey = "quantmill.feedback.version";
constexpr std::string_view kFeedbackWeightsKey = "quantmill.feedback.weights";
constexpr std::string_view kFeedbackInputsKey = "quantmill.feedback.inputs";
constexpr std::string_view kImatrixType = "imatrix";
constexpr std::string_view kFeedbackType = "imatrix-feedback";

std::string widths_name(std::size_t input) { return fmt::format("{}.widths", input); }

std::string part_name(std::size_t input, std::size_t matrix, std::string_view part) {
  return fmt::format("{}.{}.{}", input, matrix, part);
}

bool is_replaceable_calibration(const std::filesystem::path& path) {
  if (!FileStamp::of(path)) return true;
  try {
    const auto type = Model::open_shard(path).metadata().get<std::string>(kGeneralTypeKey);
    return type == kImatrixType || type == kFeedbackType;
  } catch (const Error&) {
    return false;
  }
}

/// As llama-imatrix lays them out: by name, and with a count for each expert but not for each head.
std::vector<PlannedTensor> imatrix_tensors(const Calibration& calibration) {
  std::vector<PlannedTensor> tensors;
  for (const CalibratedInput& input : calibration.inputs) {
    const std::size_t runs = input.has_experts ? input.tokens.size() : 1;
    const Tensor sums = Tensor::from_values({runs, input.squares.size() / runs}, input.squares);
    const Tensor counts = Tensor::from_values({runs, 1}, std::span(input.tokens).first(runs));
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
    tensors.emplace_back(
        NamedTensor(widths_name(input), Tensor::from_values({widths.size()}, widths)));
  }
  return tensors;
}

/// A hash of the sums, the widths and the pivots, which all else follows from.
std::uint64_t calibration_id(const Calibration& calibration) {
  std::vector<std::uint64_t> parts;
  for (const CalibratedInput& input : calibration.inputs) {
    parts.push_back(checksum_of(std::as_bytes(std::span(input.squares))));
    for (const std::optional<StoredFeedback>& stored : input.feedback) {
      parts.push_back(stored ? checksum_of(stored->pivots.bytes().span()) + stored->width : 0);
    }
  }
  return checksum_of(std::as_bytes(std::span(parts)));
}

MatrixFeedback read_input_feedback(const Model& file, std::size_t input) {
  MatrixFeedback matrices;
  const Tensor widths = file.tensor(widths_name(input));
  for (const std::int32_t width : widths.values<std::int32_t>()) {
    const auto part = [&](std::string_view name) {
      return file.tensor(part_name(input, matrices.size(), name));
    };
    if (width == 0) {
      matrices.emplace_back();
      continue;
    }
    const StoredFeedback stored = {static_cast<std::size_t>(width), part("order"), part("pivots"),
                                   part("carry")};
    const Feedback view = stored.populated();
    view.check(view.pivots.size());
    if (!all_finite(DType::F32, stored.carry.bytes().span())) {
      throw Error(ErrorCode::kNotFinite, "a factor is NaN or infinite");
    }
    stored.release();
    matrices.emplace_back(stored);
  }
  return matrices;
}

}  // namespace

Feedback StoredFeedback::populated() const {
  for (const Tensor* part : {&order, &pivots, &carry}) populate_pages(part->bytes());
  const std::span both = pivots.values<float>();
  return {width, order.values<std::int32_t>(), both.first(both.size() / 2),
          both.subspan(both.size() / 2), carry.values<float>()};
}

void StoredFeedback::release() const noexcept {
  for (const Tensor* part : {&order, &pivots, &carry}) release_pages(part->bytes());
}

std::filesystem::path feedback_path(const std::filesystem::path& imatrix) {
  return shard_prefix(imatrix) += ".feedback.gguf";
}

Plan plan_calibration(const Calibration& calibration, const std::filesystem::path& imatrix,
                      std::vector<Input> inputs, bool force) {
  const std::uint64_t id = calibration_id(calibration);
  Metadata imatrix_keys;
  imatrix_keys.set(kGeneralTypeKey, kImatrixType);
  imatrix_keys.set("imatrix.datasets", Value::array(std::vector{calibration.dataset}));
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
  if (force || (is_replaceable_calibration(imatrix) && is_replaceable_calibration(companion))) {
    output.replace = Replace::kAnyFile;
  }
  std::vector<PlannedTensor> tensors = imatrix_tensors(calibration);
  add_gguf_file(output, imatrix, std::move(imatrix_keys), tensors, plan.warnings);
  tensors = feedback_tensors(calibration);
  add_gguf_file(output, companion, std::move(feedback_keys), tensors, plan.warnings);
  return finished(std::move(plan));
}

std::map<std::string, std::shared_ptr<const MatrixFeedback>> read_feedback(
    const std::filesystem::path& path, std::uint64_t id) {
  const Model file = Model::open_shard(path);
  try {
    const Metadata& keys = file.metadata();
    if (const auto version = keys.at(kFeedbackVersionKey).as<std::uint32_t>();
        version != kFeedbackVersion) {
      throw Error(ErrorCode::kUnsupported,
                  fmt::format("error feedback of version {} needs a newer quantmill", version));
    }
    if (keys.get<std::uint64_t>(kFeedbackIdKey) != id) {
      throw Error(ErrorCode::kMalformed, "it is from another calibration than the imatrix");
    }
    const Value& weights = keys.at(kFeedbackWeightsKey);
    const auto inputs = keys.at(kFeedbackInputsKey).to_vector<std::uint32_t>();
    std::map<std::uint32_t, std::shared_ptr<const MatrixFeedback>> by_input;
    std::map<std::string, std::shared_ptr<const MatrixFeedback>> by_weight;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      auto& shared = by_input[inputs[i]];
      if (!shared) shared = std::make_shared<MatrixFeedback>(read_input_feedback(file, inputs[i]));
      by_weight.emplace(weights.string_at(i), shared);
    }
    return by_weight;
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace quantmill
