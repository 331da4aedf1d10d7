#include "importance/feedback_file.h"

#include <fmt/core.h>

#include "quantmill/gguf/shards.h"
#include "quantmill/quant/codec.h"
#include "quantmill/quant/convert.h"
#include "quantmill/tensor/pages.h"

namespace quantmill {
namespace {

HeldFeedback without_carry(const StoredFeedback& stored) {
  for (const Tensor* part : {&stored.order, &stored.pivots}) populate_pages(part->bytes());
  const std::span both = stored.pivots.values<float>();
  return {{stored.width, stored.order.values<std::int32_t>(), both.first(both.size() / 2),
           both.subspan(both.size() / 2)}};
}

void check_stored_feedback(const StoredFeedback& stored) {
  const HeldFeedback view = without_carry(stored);
  const std::size_t columns = view.pivots.size();
  view.check_without_carry(columns);
  const Tensor& carry = stored.carry;
  if ((carry.type() != DType::F16 && carry.type() != DType::F32) ||
      carry.shape().elements() != Feedback::carry_values(columns, stored.width)) {
    throw Error(ErrorCode::kMalformed,
                fmt::format("the factors for rows of {} have the wrong size or type", columns));
  }
  populate_pages(carry.bytes());
  if (!all_finite(carry.type(), carry.bytes().span())) {
    throw Error(ErrorCode::kNotFinite, "a factor is NaN or infinite");
  }
}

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
    check_stored_feedback(stored);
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
  HeldFeedback held = without_carry(*this);
  populate_pages(carry.bytes());
  if (carry.type() == DType::F32 && padding_values == 0) {
    held.carry = carry.values<float>();
    return held;
  }
  const std::size_t stored = carry.shape().elements();
  Tensor widened = Tensor::zeros(DType::F32, {stored + padding_values});
  decode(carry.type(), carry.bytes().span(), widened.writable_values<float>().first(stored));
  release_pages_around(carry.bytes());
  held.carry = widened.values<float>();
  held.storage = std::make_shared<const Bytes>(widened.bytes());
  return held;
}

HeldFeedback StoredFeedback::for_encoders() const {
  HeldFeedback held = without_carry(*this);
  const std::scoped_lock lock(packed->mutex);
  held.storage = packed->carry.lock();
  if (!held.storage) {
    populate_pages(carry.bytes());
    packed->carry = held.storage = std::make_shared<const Bytes>(
        pack_carry(carry.type(), carry.bytes().span(), held.pivots.size(), width));
    release_pages_around(carry.bytes());
  }
  held.packed_carry = held.storage->span();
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
  for (const Tensor* part : {&order, &pivots, &carry}) release_pages_around(part->bytes());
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
