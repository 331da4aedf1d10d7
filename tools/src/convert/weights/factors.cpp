#include "convert/weights/factors.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <unordered_map>

#include "model/sibling_scale.h"
#include "quantmill/tools/source/fingerprinter.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/source/transforms.h"
#include "source/transforms/moves.h"

namespace quantmill {
namespace {

class FactoredSource final : public TensorSource {
 public:
  FactoredSource(SourcePtr blocks, float factor)
      : TensorSource(DType::F32, blocks->shape()), blocks_(std::move(blocks)), factor_(factor) {}

  const SourcePtr& blocks() const noexcept { return blocks_; }
  float factor() const noexcept { return factor_; }

  void read(std::uint64_t first, std::span<std::byte> blocks, SourceReader& reader) const override {
    const std::span values(reinterpret_cast<float*>(blocks.data()), blocks.size() / sizeof(float));
    reader.read_values(*blocks_, first, values);
    const float factor = factor_;
    for (float& value : values) value *= factor;
  }

  void add_to(Fingerprinter& fingerprinter) const override {
    fingerprinter.add_text("factor");
    fingerprinter.add_numbers(std::bit_cast<std::uint32_t>(factor_));
    fingerprinter.add_source(*blocks_);
  }

  std::string place() const override { return blocks_->place(); }

 private:
  SourcePtr blocks_;
  float factor_;
};

struct SplitFactors {
  SourcePtr blocks;
  std::vector<float> factors;  ///< One, or one for each matrix of a stack.
};

std::optional<SplitFactors> factors_apart(const SourcePtr& source, DType type) {
  if (const auto* factored = dynamic_cast<const FactoredSource*>(source.get())) {
    if (factored->blocks()->type() != type) return std::nullopt;
    return SplitFactors{factored->blocks(), {factored->factor()}};
  }
  const auto* move = dynamic_cast<const MoveSource*>(source.get());
  if (move == nullptr) {
    SourcePtr blocks = held_as(source, type);
    return blocks ? std::optional(SplitFactors{std::move(blocks), {1}}) : std::nullopt;
  }
  std::vector<SourcePtr> parts;
  std::vector<std::vector<float>> factors;
  for (const SourcePtr& part : move->parts()) {
    std::optional<SplitFactors> split = factors_apart(part, type);
    if (!split) return std::nullopt;
    parts.push_back(std::move(split->blocks));
    factors.push_back(std::move(split->factors));
  }
  const Shape& shape = source->shape();
  const Shape& part = move->parts().front()->shape();
  SplitFactors result{move->over(std::move(parts)), factors.front()};
  if (result.blocks->type() != type) return std::nullopt;
  const bool alike = std::ranges::count(factors, result.factors) == std::ssize(factors);
  const bool joins_within_matrices =
      factors.size() > 1 && part.rank() == 3 && shape.rank() == 3 && part[0] == shape[0];
  if (alike && (result.factors.size() == 1 || joins_within_matrices)) return result;
  const bool stacks = factors.size() > 1 && part.rank() == 2 && shape.rank() == 3;
  if (!stacks) return std::nullopt;
  result.factors.clear();
  for (const std::vector<float>& one : factors) result.factors.push_back(one.front());
  return result;
}

bool runner_loads_sibling(std::string_view name) {
  constexpr auto kLayerWeights = std::to_array<std::string_view>(
      {"attn_q", "attn_k", "attn_v", "attn_qkv", "attn_output", "attn_gate", "ffn_gate", "ffn_up",
       "ffn_down", "ffn_gate_shexp", "ffn_up_shexp", "ffn_down_shexp", "ffn_gate_exps",
       "ffn_up_exps", "ffn_down_exps", "ffn_gate_up_exps", "ssm_out", "ssm_alpha", "ssm_beta"});
  if (!name.starts_with("blk.") || !name.ends_with(".weight")) return name == "output.weight";
  name = name.substr(0, name.rfind('.'));
  return std::ranges::count(kLayerWeights, name.substr(name.rfind('.') + 1)) != 0;
}

}  // namespace

SourcePtr with_factor(SourcePtr blocks, float factor) {
  if (factor == 1) return blocks;
  return std::make_shared<FactoredSource>(std::move(blocks), factor);
}

void split_factors(std::vector<SourceTensor>& tensors) {
  std::unordered_map<std::string, std::size_t> places;
  for (std::size_t i = 0; i < tensors.size(); ++i) places.emplace(tensors[i].name, i);
  for (std::size_t i = 0; i < places.size(); ++i) {
    SourceTensor& tensor = tensors[i];
    if (!owns_sibling_scale(tensor.stored_type) || !runner_loads_sibling(tensor.name)) continue;
    std::optional<SplitFactors> split = factors_apart(tensor.values, tensor.stored_type);
    if (!split) continue;
    tensor.values = split->blocks;
    tensor.kept_type = tensor.stored_type;
    if (split->factors == std::vector{1.0F}) continue;
    const std::string name = sibling_scale_name(tensor.name).value_or("");
    const std::uint64_t count = tensor.shape().matrices();
    split->factors.resize(count, float{split->factors.front()});
    const SourcePtr factors = stored({name, Tensor::from_values({count}, split->factors)});
    if (const auto known = places.find(name); known != places.end()) {
      // Gemma 4 has a scale of its own for each expert.
      SourcePtr& own = tensors[known->second].values;
      own = reshape(scaled(reshape(own, {count, 1}), factors), {count});
    } else {
      tensors.emplace_back(name, factors);
    }
  }
}

}  // namespace quantmill
