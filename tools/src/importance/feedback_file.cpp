#include "importance/feedback_file.h"

#include <fmt/core.h>

#include "quantmill/gguf/shards.h"
#include "quantmill/quant/codec.h"
#include "quantmill/quant/convert.h"
#include "quantmill/tensor/pages.h"

namespace quantmill {
namespace {

MatrixFeedback read_input_feedback(const Model& file, std::size_t input) {
  MatrixFeedback matrices;
  const Tensor widths = file.tensor(input_part_name(input, "widths"));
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
    const HeldFeedback view = stored.populated();
    view.check(view.pivots.size());
    if (!all_finite(DType::F32, std::as_bytes(view.carry))) {
      throw Error(ErrorCode::kNotFinite, "a factor is NaN or infinite");
    }
    stored.release();
    matrices.emplace_back(stored);
  }
  return matrices;
}

CompanionEntry read_companion_entry(const Model& file, std::size_t input) {
  CompanionEntry entry{std::make_shared<MatrixFeedback>(read_input_feedback(file, input))};
  const NamedTensor* squares = file.find(input_part_name(input, "squares"));
  if (squares == nullptr) return entry;
  const Tensor tokens = file.tensor(input_part_name(input, "tokens"));
  const std::span counts = tokens.values<float>();
  if (squares->type() != DType::F32 || counts.empty() || squares->shape().rows() != counts.size()) {
    throw Error(ErrorCode::kMalformed, squares->name() + " does not fit its counts of tokens");
  }
  entry.sums = squares->tensor().bytes();
  entry.counts.assign(counts.begin(), counts.end());
  return entry;
}

}  // namespace

std::string input_part_name(std::size_t input, std::string_view part) {
  return fmt::format("{}.{}", input, part);
}

std::string part_name(std::size_t input, std::size_t matrix, std::string_view part) {
  return fmt::format("{}.{}.{}", input, matrix, part);
}

HeldFeedback StoredFeedback::populated() const {
  for (const Tensor* part : {&order, &pivots}) populate_pages(part->bytes());
  const std::span both = pivots.values<float>();
  HeldFeedback held = {{width, order.values<std::int32_t>(), both.first(both.size() / 2),
                        both.subspan(both.size() / 2)}};
  const std::size_t stored = carry.shape().elements();
  const std::size_t size = stored + padding_values;
  if (carry.type() != DType::F16 && size == stored) {
    populate_pages(carry.bytes());
    held.carry = carry.values<float>();
    return held;
  }
  const std::scoped_lock lock(widened->mutex);
  held.widened = widened->carry.lock();
  if (!held.widened) {
    std::vector<float> values(size);
    populate_pages(carry.bytes());
    decode(carry.type(), carry.bytes().span(), std::span(values).first(stored));
    release_pages(carry.bytes());
    widened->carry = held.widened = std::make_shared<const std::vector<float>>(std::move(values));
  }
  held.carry = *held.widened;
  return held;
}

StoredFeedback StoredFeedback::compact() const {
  try {
    return {width, order, pivots, convert(carry, DType::F16, {}, 1)};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kValueTooLarge) throw;
    return *this;
  }
}

void StoredFeedback::release() const noexcept {
  for (const Tensor* part : {&order, &pivots, &carry}) release_pages(part->bytes());
}

std::filesystem::path feedback_path(const std::filesystem::path& imatrix) {
  return shard_prefix(imatrix) += ".feedback.gguf";
}

std::map<std::string, CompanionEntry> read_feedback(const Model& file, std::uint64_t id) {
  const Metadata& keys = file.metadata();
  if (const auto version = keys.at(kFeedbackVersionKey).as<std::uint32_t>();
      version == 0 || version > kFeedbackVersion) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("error feedback of version {} needs a newer quantmill", version));
  }
  if (keys.get<std::uint64_t>(kFeedbackIdKey) != id) {
    throw Error(ErrorCode::kMalformed, "it is from another calibration than the imatrix");
  }
  const Value& weights = keys.at(kFeedbackWeightsKey);
  const auto inputs = keys.at(kFeedbackInputsKey).to_vector<std::uint32_t>();
  std::map<std::uint32_t, CompanionEntry> by_input;
  std::map<std::string, CompanionEntry> by_weight;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    auto& shared = by_input[inputs[i]];
    if (!shared.feedback) shared = read_companion_entry(file, inputs[i]);
    by_weight.emplace(weights.string_at(i), shared);
  }
  return by_weight;
}

}  // namespace quantmill
