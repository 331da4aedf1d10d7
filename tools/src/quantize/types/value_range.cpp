#include "quantize/types/value_range.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "quantmill/quant/distortion.h"
#include "source/value_sample.h"

namespace quantmill {
namespace {

constexpr std::size_t kNvfp4Group = 16;
/// Half of the smallest magnitude that a block can hold.
constexpr float kNvfp4Vanishing = 0x1p-11F;
/// A group's own rounding loses what is below this share of its largest weight, at any scale.
constexpr float kNvfp4Resolution = 1.0F / 24;

// Normal weights pass the first limit down to a deviation of about 0.003, below which NVFP4's error
// grows fast. The second leaves room for the rows of tokens that were never trained.
constexpr double kMostLostWeights = 0.10;
constexpr double kMostLostGroups = 0.01;

constexpr std::uint64_t kNvfp4Samples = 4096;

/// Enough to meet a live expert in all but the emptiest stacks.
constexpr std::uint64_t kTinySamples = 32;

double rounding_error(DType type, std::span<const float> values) {
  std::vector<std::byte> blocks(byte_size(type, values.size()));
  encode(type, values, values.size(), blocks);
  std::vector<float> decoded(values.size());
  decode(type, blocks, decoded);
  Distortion distortion;
  distortion.add(values, decoded);
  return distortion.relative_error();
}

}  // namespace

std::shared_ptr<const TinyWeights> TinyWeights::of(const TensorSource& source, float ceiling) {
  TinyWeights tiny;
  bool all_small = true;
  sample_values(source, kTinySamples, [&](std::span<const float> run) {
    all_small = std::ranges::all_of(run, [&](float value) { return std::abs(value) < ceiling; });
    if (all_small) tiny.values_.insert(tiny.values_.end(), run.begin(), run.end());
    return all_small;
  });
  for (const float value : tiny.values_) tiny.largest_ = std::max(tiny.largest_, std::abs(value));
  if (!all_small || tiny.largest_ == 0) return nullptr;
  constexpr std::size_t kLargestBlock = 256;
  tiny.values_.resize((tiny.values_.size() + kLargestBlock - 1) / kLargestBlock * kLargestBlock);
  return std::make_shared<TinyWeights>(std::move(tiny));
}

bool TinyWeights::fit(DType type) const {
  constexpr double kMostGrowth = 1.25;
  constexpr double kUnnoticed = 0.003;
  std::vector<float> ordinary = values_;
  for (float& value : ordinary) value = std::ldexp(value, -std::ilogb(largest_));
  return rounding_error(type, values_) <= kMostGrowth * rounding_error(type, ordinary) + kUnnoticed;
}

void check_nvfp4_range(const PlannedTensor& tensor) {
  if (tensor.type != DType::NVFP4 || tensor.is_copy()) return;
  double weights = 0;
  double lost_weights = 0;
  double groups = 0;
  double lost_groups = 0;
  sample_values(*tensor.source.values, kNvfp4Samples, [&](std::span<const float> values) {
    for (; !values.empty(); values = values.subspan(kNvfp4Group)) {
      const std::span group = values.first(kNvfp4Group);
      float largest = 0;
      for (const float value : group) largest = std::max(largest, std::abs(value));
      if (largest == 0) continue;
      groups += 1;
      lost_groups += largest <= kNvfp4Vanishing ? 1 : 0;
      for (const float value : group) {
        const bool counts = std::abs(value) > largest * kNvfp4Resolution;
        weights += counts ? 1 : 0;
        lost_weights += counts && std::abs(value) <= kNvfp4Vanishing ? 1 : 0;
      }
    }
    return true;
  });
  if (lost_weights <= kMostLostWeights * weights && lost_groups <= kMostLostGroups * groups) return;
  throw Error(ErrorCode::kRefused,
              fmt::format("{}: {:.0f}% of its weights are too small for NVFP4 and would vanish; "
                          "choose another type for it, such as MXFP4 or IQ4_NL",
                          tensor.source.values->place(), std::ceil(100 * lost_weights / weights)));
}

}  // namespace quantmill
