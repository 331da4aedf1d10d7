#include "quantmill/tools/diff.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>
#include <unordered_map>

#include "inspect/compared_model.h"
#include "inspect/stretches.h"
#include "quantmill/quant/codec.h"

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

bool is_decoded(DType type) { return type_info(type).kind != TypeKind::kOpaque; }

bool are_comparable(const ComparedTensor& before, const ComparedTensor& after) {
  return std::ranges::equal(significant_dims(before.shape()), significant_dims(after.shape())) &&
         (before.type() == after.type() || (is_decoded(before.type()) && is_decoded(after.type())));
}

/// What is read of one tensor of a pair.
struct DiffSide {
  explicit DiffSide(const ComparedModel::Entry& entry)
      : blocks(entry.blocks),
        values(entry.factors ? scaled(entry.blocks, entry.factors) : entry.blocks) {}

  SourcePtr blocks;
  SourcePtr values;
};

using DiffPair = std::pair<DiffSide, DiffSide>;

bool same_factors(const SourcePtr& before, const SourcePtr& after, SourceReader& reader) {
  if (!before || !after) return before == after;
  std::vector<float> first(before->shape().elements());
  std::vector<float> second(after->shape().elements());
  reader.read_values(*before, 0, first);
  reader.read_values(*after, 0, second);
  return std::ranges::equal(std::as_bytes(std::span(first)), std::as_bytes(std::span(second)));
}

/// Fills the result's lists of tensors, and returns what is to be read for each pair.
std::vector<DiffPair> match_tensors(const ComparedModel& before, const ComparedModel& after,
                                    ModelDiff& result) {
  std::unordered_map<std::string_view, const ComparedModel::Entry*> left;
  for (const ComparedModel::Entry& entry : after.tensors) left.emplace(entry.tensor.name(), &entry);
  std::vector<DiffPair> pairs;
  SourceReader reader;
  for (const ComparedModel::Entry& entry : before.tensors) {
    const ComparedTensor& tensor = entry.tensor;
    const auto found = left.extract(tensor.name());
    if (!found) {
      result.unmatched.push_back({tensor.name(), tensor, std::nullopt});
    } else if (const ComparedModel::Entry& other = *found.mapped();
               are_comparable(tensor, other.tensor)) {
      const bool alike = tensor.type() == other.tensor.type() &&
                         entry.blocks->type() == other.blocks->type() &&
                         same_factors(entry.factors, other.factors, reader);
      result.tensors.push_back({tensor, other.tensor, alike});
      pairs.emplace_back(DiffSide(entry), DiffSide(other));
    } else {
      result.unmatched.push_back({tensor.name(), tensor, other.tensor});
    }
  }
  for (const ComparedModel::Entry& entry : after.tensors) {
    const ComparedTensor& tensor = entry.tensor;
    if (left.contains(tensor.name())) result.unmatched.push_back({tensor.name(), {}, tensor});
  }
  return pairs;
}

/// `count` of a side's values, read once and decoded a few at a time.
class DiffWindow {
 public:
  static constexpr std::uint64_t kStep = 4096;

  DiffWindow(const TensorSource& source, std::uint64_t first, std::uint64_t count,
             SourceReader& reader)
      : type_(source.type()),
        blocks_(reader, byte_size(type_, count)),
        decoded_(reader, kStep * sizeof(float)) {
    source.read(first, blocks_.span(), reader);
  }

  bool same_bytes(const DiffWindow& other) const {
    const std::span bytes = blocks_.span();
    return std::memcmp(bytes.data(), other.blocks_.span().data(), bytes.size()) == 0;
  }

  std::span<float> values(std::uint64_t at, std::uint64_t count) const {
    if (type_ == DType::F32) return blocks_.span<float>().subspan(at, count);
    const std::span result = decoded_.span<float>().first(count);
    decode(type_, blocks_.span().subspan(byte_size(type_, at), byte_size(type_, count)), result);
    return result;
  }

 private:
  DType type_;
  SourceReader::Scratch blocks_;
  SourceReader::Scratch decoded_;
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

void add_distortion(const DiffWindow& before, const DiffWindow& after, std::uint64_t count,
                    StretchDiff& result) {
  for (std::uint64_t at = 0; at < count; at += DiffWindow::kStep) {
    const std::uint64_t step = std::min(DiffWindow::kStep, count - at);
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
}

/// `alike` says that the two have the same type and scale, so that their bytes decide.
StretchDiff diff_stretch(const DiffPair& pair, bool alike, const Stretch& stretch,
                         SourceReader& reader) {
  const auto& [before, after] = pair;
  StretchDiff result{alike};
  for (std::uint64_t at = 0; at < stretch.count; at += kValuesPerRead) {
    const std::uint64_t first = stretch.first + at;
    const std::uint64_t count = std::min(kValuesPerRead, stretch.count - at);
    const DiffWindow x(*before.values, first, count, reader);
    const DiffWindow y(*after.values, first, count, reader);
    if (result.identical) {
      result.identical = before.values == before.blocks
                             ? x.same_bytes(y)
                             : DiffWindow(*before.blocks, first, count, reader)
                                   .same_bytes(DiffWindow(*after.blocks, first, count, reader));
    }
    if (is_decoded(before.values->type())) add_distortion(x, y, count, result);
  }
  return result;
}

}  // namespace

bool ModelDiff::identical() const noexcept {
  return keys.empty() && unmatched.empty() && std::ranges::all_of(tensors, &TensorDiff::identical);
}

ModelDiff diff(const Model& before, const Model& after, int threads) {
  return diff(OpenedModel{before, {}}, OpenedModel{after, {}}, threads);
}

ModelDiff diff(const OpenedModel& before, const OpenedModel& after, int threads) {
  const ComparedModel first = compared_model(before, after.model);
  const ComparedModel second = compared_model(after, before.model);
  ModelDiff result;
  result.warnings = first.warnings;
  result.warnings.insert(result.warnings.end(), second.warnings.begin(), second.warnings.end());
  result.keys = diff_keys(first.metadata, second.metadata);
  const std::vector<DiffPair> pairs = match_tensors(first, second, result);

  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    add_stretches(stretches, i, result.tensors[i].before.shape().elements());
  }
  std::vector<StretchDiff> parts(stretches.size());
  ReaderPool().parallel_for(stretches.size(), threads, [&](std::size_t i, SourceReader& reader) {
    const std::size_t item = stretches[i].item;
    parts[i] = diff_stretch(pairs[item], result.tensors[item].identical, stretches[i], reader);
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
