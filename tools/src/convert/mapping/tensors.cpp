// The tensors of a family's table.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>
#include <vector>

#include "convert/mapping/mapping.h"
#include "quantmill/tools/source/transforms.h"

namespace quantmill::family {
namespace {

/// llama.cpp adds or multiplies these element by element, or needs their precision.
bool must_be_f32(std::string_view name, const Shape& shape) {
  constexpr std::array kEndings{"ffn_gate_inp.weight", "ssm_conv1d.weight", "position_embd.weight",
                                "token_types.weight"};
  return shape.rank() < 2 || !name.ends_with(".weight") ||
         std::ranges::any_of(kEndings, [&](const char* end) { return name.ends_with(end); });
}

/// The same values, which no plan can then repack in the type that they were stored in.
SourcePtr only_as_f32(SourcePtr values) {
  return scaled(std::move(values), stored({"one", Tensor::from_values({1}, std::array{1.0F})}));
}

std::string bias_name(std::string_view weight) {
  return fmt::format("{}.bias", weight.substr(0, weight.rfind('.')));
}

SourcePtr after_step(SourcePtr values, std::string_view step, const std::vector<std::uint64_t>& n) {
  const auto optional = [&](std::size_t index) { return index < n.size() ? n[index] : 1; };
  if (step == "reshape") return reshape(std::move(values), Shape(n));
  if (step == "slice") return slice(std::move(values), n.at(0), n.at(1), n.at(2), optional(3));
  if (step == "transpose") return transpose(std::move(values));
  if (step == "negated_exp") return negated_exp(std::move(values));
  if (step == "add") return n.at(0) == 0 ? values : add(values, static_cast<float>(n[0]));
  if (step != "regroup") throw std::logic_error(fmt::format("bad step: {}", step));
  return n.at(1) == 1 || n.at(2) == 1 ? values : regroup(values, n[0], n[1], n[2], optional(3));
}

/// The rules for one place: the model as a whole, or a layer.
class TensorRules {
 public:
  TensorRules(const Conversion& conversion, At at, std::string target_prefix)
      : conversion_(conversion),
        settings_(conversion.settings),
        at_(std::move(at)),
        target_prefix_(std::move(target_prefix)) {}

  void apply(const std::vector<Rule>& rules) const {
    for (const Rule& rule : rules) {
      if (!settings_.holds(rule.when, at_)) continue;
      SourceTensor weight = weight_for(rule);
      weight.values = after_steps(weight.values, rule.steps);
      const std::uint64_t rows = weight.shape()[0];
      append(std::move(weight), rule.to);
      if (!settings_.holds(rule.bias, at_)) continue;
      SourceTensor bias = take(bias_name(rule.from), {rows}, rule);
      if (rule.steps.starts_with("regroup")) bias.values = after_steps(bias.values, rule.steps);
      append(std::move(bias), bias_name(rule.to));
    }
  }

 private:
  const SourceTensor& take(std::string_view name, const Shape& shape, const Rule& rule) const {
    FolderTensors& tensors = conversion_.tensors;
    const SourceTensor& tensor = tensors.take(at_.name_of(name));
    if (tensor.shape() != shape) {
      throw tensors.error(ErrorCode::kBadShape, tensor.name,
                          fmt::format("has the shape {}, but config.json makes it {} with {}",
                                      tensor.shape().to_string(), shape.to_string(),
                                      settings_.explain(rule.shape, at_)));
    }
    if (const DType type = tensor.values->type(); type_info(type).kind == TypeKind::kInteger) {
      throw tensors.error(
          ErrorCode::kUnsupported, tensor.name,
          fmt::format("is {}, and has no scales to make floats of it", type_name(type)));
    }
    return tensor;
  }

  SourceTensor weight_for(const Rule& rule) const {
    const std::vector<std::uint64_t> dims = settings_.counts(rule.shape, at_);
    if (std::ranges::count(dims, 0) > 0) {
      throw settings_.error(ErrorCode::kMalformed, rule.shape, at_, "no size may be 0");
    }
    const Shape shape(dims);
    const std::size_t mark = rule.from.find('#');
    if (mark == std::string_view::npos) return take(rule.from, shape, rule);

    const auto expert = [&](std::size_t number) -> const SourceTensor& {
      return take(
          fmt::format("{}{}{}", rule.from.substr(0, mark), number, rule.from.substr(mark + 1)),
          shape, rule);
    };
    SourceTensor stacked = expert(0);
    std::vector<SourcePtr> parts(settings_.count("Experts", at_, 1, kMostExperts));
    for (std::size_t number = 0; number < parts.size(); ++number) {
      const SourceTensor& part = expert(number);
      parts[number] = part.values;
      if (part.kept_type != stacked.kept_type) stacked.kept_type = DType::F32;
    }
    stacked.values = stack(parts);
    return stacked;
  }

  SourcePtr after_steps(SourcePtr values, std::string_view steps) const {
    while (!steps.empty()) {
      const std::size_t open = steps.find('(');
      std::size_t close = open;
      for (int depth = 1; depth > 0;) {
        const char next = steps.at(++close);
        depth += next == '(' ? 1 : next == ')' ? -1 : 0;
      }
      values = after_step(std::move(values), steps.substr(0, open),
                          settings_.counts(steps.substr(open + 1, close - open - 1), at_));
      steps.remove_prefix(std::min(close + 2, steps.size()));
    }
    return values;
  }

  void append(SourceTensor tensor, std::string_view name) const {
    std::vector<SourceTensor>& tensors = conversion_.result.tensors;
    tensor.name = target_prefix_ + std::string(name);
    if (must_be_f32(tensor.name, tensor.shape())) {
      tensor.values = only_as_f32(tensor.values);
      tensor.kept_type = DType::F32;
    }
    if (!tensors.empty() && tensors.back().name == tensor.name) {
      tensors.back().values = concatenate(std::array{tensors.back().values, tensor.values}, 0);
      return;
    }
    // The folder's shards say nothing about the output's.
    tensor.shard = 0;
    tensor.offset = 0;
    tensors.push_back(std::move(tensor));
  }

  const Conversion& conversion_;
  const Settings& settings_;
  At at_;
  std::string target_prefix_;
};

}  // namespace

void add_tensors(const Conversion& conversion) {
  const std::vector<Part>& parts = conversion.family.parts;
  for (const Part& part : parts) TensorRules(conversion, {}, "").apply(part.model);
  for (std::uint32_t layer = 0; layer < conversion.layers + conversion.prediction_layers; ++layer) {
    const std::string target = fmt::format("blk.{}.", layer);
    for (const Part& part : parts) {
      const At at{layer, conversion.layer_prefix(layer), part.module};
      if (conversion.settings.holds(part.when, at)) {
        TensorRules(conversion, at, target).apply(part.layer);
      }
      if (layer >= conversion.layers) {
        TensorRules(conversion, {layer, conversion.prediction_prefix(layer)}, target)
            .apply(part.prediction);
      }
    }
  }
}

}  // namespace quantmill::family
