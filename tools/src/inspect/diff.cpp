#include "quantmill/tools/diff.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <tuple>

#include "quantmill/gguf/shards.h"
#include "quantmill/quant/codec.h"
#include "quantmill/quant/parallel.h"
#include "source/scan.h"

namespace quantmill {
namespace {

std::vector<KeyDiff> diff_keys(const Metadata& before, const Metadata& after) {
  std::vector<KeyDiff> keys;
  for (const auto& [key, value] : before) {
    const Value* other = after.find(key);
    if (other == nullptr) {
      keys.push_back({key, value, std::nullopt});
    } else if (*other != value) {
      keys.push_back({key, value, *other});
    }
  }
  for (const auto& [key, value] : after) {
    if (!before.contains(key)) keys.push_back({key, std::nullopt, value});
  }
  return keys;
}

/// llama.cpp's tools drop outer dimensions of 1 when they copy a tensor.
std::span<const std::uint64_t> significant_dims(const Shape& shape) {
  std::span dims = shape.dims();
  while (!dims.empty() && dims.front() == 1) dims = dims.subspan(1);
  return dims;
}

void match_tensors(const Model& before, const Model& after, ModelDiff& result) {
  for (const NamedTensor& tensor : before.tensors()) {
    const NamedTensor* other = after.find(tensor.name());
    if (other == nullptr) {
      result.unmatched.push_back({tensor.name(), tensor, std::nullopt});
    } else if (std::ranges::equal(significant_dims(tensor.shape()),
                                  significant_dims(other->shape()))) {
      result.tensors.push_back({tensor, *other});
    } else {
      result.unmatched.push_back({tensor.name(), tensor, *other});
    }
  }
  for (const NamedTensor& tensor : after.tensors()) {
    if (before.find(tensor.name()) == nullptr) {
      result.unmatched.push_back({tensor.name(), std::nullopt, tensor});
    }
  }
}

/// The values of the sibling that scales `tensor`, each for an equal part of it. Empty without one.
std::vector<float> sibling_scales(const Model& model, const NamedTensor& tensor) {
  constexpr std::string_view kSuffix = ".weight";
  const std::string& name = tensor.name();
  if (!name.ends_with(kSuffix)) return {};
  const NamedTensor* sibling = model.find(name.substr(0, name.size() - kSuffix.size()) + ".scale");
  if (sibling == nullptr) return {};
  const std::uint64_t count = sibling->shape().elements();
  if (count != 1 && (tensor.shape().rank() != 3 || count != tensor.shape()[0])) return {};
  std::vector<float> scales(count);
  decode(sibling->type(), sibling->tensor().bytes().span(), scales);
  return scales;
}

/// One model's values in a stretch, decoded a few at a time.
class DiffSide {
 public:
  static constexpr std::uint64_t kStep = 4096;

  DiffSide(const NamedTensor& tensor, std::span<const float> scales, const Stretch& stretch)
      : tensor_(tensor), scales_(scales), first_(stretch.first), blocks_(tensor, stretch) {}

  bool same_bytes(const DiffSide& other) const {
    return tensor_.type() == other.tensor_.type() &&
           std::memcmp(blocks_.all().data(), other.blocks_.all().data(), blocks_.all().size()) == 0;
  }

  std::span<float> values(std::uint64_t at, std::uint64_t count) {
    const std::span result = std::span(buffer_).first(count);
    decode(tensor_.type(), blocks_.part(at, count), result);
    for (std::uint64_t i = 0; i < count && !scales_.empty();) {
      const std::uint64_t share = tensor_.shape().elements() / scales_.size();
      const std::uint64_t part = (first_ + at + i) / share;
      const std::uint64_t end = std::min(count, (part + 1) * share - first_ - at);
      for (const float scale = scales_[part]; i < end; ++i) result[i] *= scale;
    }
    return result;
  }

 private:
  const NamedTensor& tensor_;
  std::span<const float> scales_;
  std::uint64_t first_;
  ResidentBlocks blocks_;
  std::array<float, kStep> buffer_;
};

struct StretchDiff {
  bool identical = false;
  Distortion distortion = {};
  std::uint64_t not_finite = 0;
};

/// Zeroes both values wherever one is not finite, and counts the places where they differed.
std::uint64_t mask_not_finite(std::span<float> before, std::span<float> after) {
  std::uint64_t differing = 0;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (std::isfinite(before[i]) && std::isfinite(after[i])) continue;
    const bool same = before[i] == after[i] || (std::isnan(before[i]) && std::isnan(after[i]));
    differing += same ? 0 : 1;
    before[i] = after[i] = 0;
  }
  return differing;
}

StretchDiff diff_stretch(DiffSide& before, DiffSide& after, std::uint64_t count) {
  StretchDiff result{before.same_bytes(after)};
  for (std::uint64_t at = 0; at < count; at += DiffSide::kStep) {
    const std::uint64_t step = std::min(DiffSide::kStep, count - at);
    const std::span x = before.values(at, step);
    const std::span y = after.values(at, step);
    Distortion part;
    part.add(x, y);
    if (!std::isfinite(part.squared_error)) {
      result.not_finite += mask_not_finite(x, y);
      part = {};
      part.add(x, y);
    }
    result.distortion.merge(part);
  }
  return result;
}

}  // namespace

bool ModelDiff::identical() const noexcept {
  return keys.empty() && unmatched.empty() && std::ranges::all_of(tensors, &TensorDiff::identical);
}

ModelDiff diff(const Model& before, const Model& after, int threads) {
  ModelDiff result;
  result.keys =
      diff_keys(without_split_keys(before.metadata()), without_split_keys(after.metadata()));
  match_tensors(before, after, result);

  std::vector<Stretch> stretches;
  std::vector<std::array<std::vector<float>, 2>> scales;
  for (TensorDiff& pair : result.tensors) {
    add_stretches(stretches, scales.size(), pair.before.shape().elements());
    scales.push_back({sibling_scales(before, pair.before), sibling_scales(after, pair.after)});
    pair.identical =
        pair.before.type() == pair.after.type() && scales.back()[0] == scales.back()[1];
  }
  std::vector<StretchDiff> parts(stretches.size());
  parallel_for(stretches.size(), threads, [&](std::size_t i) {
    const Stretch& stretch = stretches[i];
    DiffSide first(result.tensors[stretch.item].before, scales[stretch.item][0], stretch);
    DiffSide second(result.tensors[stretch.item].after, scales[stretch.item][1], stretch);
    parts[i] = diff_stretch(first, second, stretch.count);
  });
  for (std::size_t i = 0; i < parts.size(); ++i) {
    TensorDiff& pair = result.tensors[stretches[i].item];
    pair.identical = pair.identical && parts[i].identical;
    pair.distortion.merge(parts[i].distortion);
    pair.not_finite += parts[i].not_finite;
    result.total.merge(parts[i].distortion);
  }

  std::ranges::stable_sort(result.tensors, std::greater(), [](const TensorDiff& pair) {
    return std::tuple(pair.not_finite, pair.distortion.relative_error(), !pair.identical);
  });
  return result;
}

}  // namespace quantmill
