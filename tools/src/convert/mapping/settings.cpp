#include "convert/mapping/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "convert/families/families.h"
#include "text/name_list.h"
#include "text/numbers.h"

namespace quantmill::family {
namespace {

constexpr std::size_t kShownValueBytes = 60;

bool is_field_name(std::string_view name) { return name.front() >= 'a' && name.front() <= 'z'; }

/// llama.cpp computes the form with tanh for all of them, which is within 0.0005 of each.
bool names_gelu(const Term& name) {
  constexpr std::array<std::string_view, 6> kNames{
      "gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh", "gelu_python", "gelu_python_tanh"};
  return std::ranges::count(kNames, name.text.value_or("")) > 0;
}

Term term_of(const Json& value) {
  if (value.is_string()) return Term(value.as<std::string_view>());
  if (value.is_bool()) return value.as<bool>();
  const auto number = value.as<double>();
  if (!std::isfinite(number)) throw value.error(ErrorCode::kMalformed, "must be finite");
  return number;
}

std::string shown_term(const Term& term) {
  return term.text ? fmt::format("\"{}\"", *term.text) : fmt::format("{}", term.number);
}

}  // namespace

Settings::Settings(const Family& family, const Json& config, std::string file,
                   const FolderTensors& tensors, Circumstances circumstances)
    : family_(family),
      config_(text_config_of(config)),
      file_(std::move(file)),
      tensors_(tensors),
      circumstances_(std::move(circumstances)) {
  for (const Part& part : family.parts) {
    for (const Setting& setting : part.settings) settings_[setting.name] = &setting;
  }
  config_.for_each_member([&](std::string_view name, const Json& value) {
    if (!name.empty() && is_field_name(name)) fields_.insert_or_assign(name, Field{value});
  });
  // A multimodal model ties its output itself.
  if (const Json tied = config["tie_word_embeddings"]; tied.is_bool() && tied.as<bool>()) {
    fields_.insert_or_assign("tie_word_embeddings", Field{tied});
  }
  config_["per_layer_config"].for_each_member([&](std::string_view number, const Json& fields) {
    const auto layer = to_number<std::uint32_t>(number);
    if (!layer) throw fields.error(ErrorCode::kMalformed, "names no layer");
    fields.for_each_member([&](std::string_view name, const Json& value) {
      if (name != "head_dim" && name != "num_key_value_heads" && name != "intermediate_size") {
        throw unsupported(value, value.to_string(kShownValueBytes), "cannot vary that by layer");
      }
      if (value) layer_fields_[*layer][name] = value;
    });
  });
}

bool Settings::knows(std::string_view name) const {
  return settings_.contains(name) || field_in(name, 0);
}

Json Settings::field_in(std::string_view name, std::uint32_t layer) const {
  const auto own = layer_fields_.find(layer);
  if (own != layer_fields_.end() && own->second.contains(name)) return own->second.at(name);
  const auto found = fields_.find(name);
  if (found == fields_.end()) return {};
  const Field& field = found->second;
  if (!field.value.is_array() || (name != "layer_types" && name != "no_rope_layers")) {
    return field.value;
  }
  if (!field.items) field.items = field.value.items();
  if (layer >= field.items->size() || !(*field.items)[layer]) {
    throw field.value.error(ErrorCode::kMalformed, fmt::format("has nothing for layer {}", layer));
  }
  return (*field.items)[layer];
}

Term Settings::look_up(std::string_view name, const At& at, Trace* trace) const {
  if (name == "Layer") return at.layer;
  if (name == "Headless") return circumstances_.headless;
  if (name == "Untied") return circumstances_.untied;
  if (name == "EmbeddingRows") {
    return static_cast<double>(tensors_.at(family_.names.embedding).shape().rows());
  }
  const auto note = [&](const std::string& value) {
    const std::string entry = fmt::format("{} = {}", name, value);
    if (std::ranges::count(*trace, entry) == 0) trace->push_back(entry);
  };
  if (const Json field = field_in(name, at.layer)) {
    if (trace != nullptr) note(field.to_string(kShownValueBytes));
    return term_of(field);
  }
  const auto found = settings_.find(name);
  if (found == settings_.end()) throw config_[name].error(ErrorCode::kMalformed, "is missing");
  const Setting& setting = *found->second;
  const bool is_null = !setting.if_null.empty() && fields_.contains(name);
  // A setting has one value in a layer, whatever module asks.
  const At layer{at.layer, at.prefix};
  const Term term = evaluate(is_null ? setting.if_null : setting.formula, layer, trace).front();
  if (trace != nullptr && is_field_name(name)) note(shown_term(term) + " by default");
  return term;
}

Term Settings::look_up(std::string_view name, const Term& argument, const At& at,
                       Trace* trace) const {
  const std::string_view text = argument.text.value_or("");
  if (name == "Gelu") return names_gelu(argument);
  if (name == "Count") {
    const auto field = fields_.find(text);
    return field == fields_.end() ? 0 : static_cast<double>(field->second.value.size());
  }
  if (name == "Has" || name == "Packed") {
    const SourceTensor* tensor = tensors_.find(at.name_of(text));
    return tensor != nullptr && (name == "Has" || tensor->stored_type == DType::MXFP4);
  }
  if (!(argument.number >= 0 && argument.number < kMostLayers)) return NAN;
  return look_up(name, At{static_cast<std::uint32_t>(argument.number)}, trace);
}

std::vector<Term> Settings::evaluate(std::string_view formulas, const At& at, Trace* trace) const {
  return evaluate_formulas(formulas, [&](std::string_view name, const std::optional<Term>& index) {
    return index ? look_up(name, *index, at, trace) : look_up(name, at, trace);
  });
}

double Settings::number(std::string_view formula, const At& at) const {
  const double value = evaluate(formula, at).front().number;
  if (std::isnan(value)) throw error(ErrorCode::kMalformed, formula, at, "that gives no number");
  return value;
}

std::uint32_t Settings::checked_count(double value, std::string_view formula, const At& at,
                                      std::uint32_t least, std::uint32_t most) const {
  if (value > most) {
    throw error(ErrorCode::kLimit, formula, at,
                fmt::format("{} exceeds the limit of {}", value, most));
  }
  if (!(value >= least) || value != std::floor(value)) {
    throw error(ErrorCode::kMalformed, formula, at,
                fmt::format("a whole number of {} or more is needed", least));
  }
  return static_cast<std::uint32_t>(value);
}

std::uint32_t Settings::count(std::string_view formula, const At& at, std::uint32_t least,
                              std::uint32_t most) const {
  return checked_count(evaluate(formula, at).front().number, formula, at, least, most);
}

std::vector<std::uint64_t> Settings::counts(std::string_view formulas, const At& at) const {
  std::vector<std::uint64_t> values;
  for (const Term& term : evaluate(formulas, at)) {
    values.push_back(checked_count(term.number, formulas, at, 0, INT32_MAX));
  }
  return values;
}

std::string Settings::explain(std::string_view formulas, const At& at) const {
  Trace trace;
  evaluate(formulas, at, &trace);
  return joined(trace, ", ");
}

std::string Settings::shown(std::string_view field, const At& at) const {
  const auto given = fields_.find(field);
  if (given != fields_.end() && (given->second.value || !settings_.contains(field) ||
                                 !settings_.at(field)->if_null.empty())) {
    return given->second.value.to_string(kShownValueBytes);
  }
  return knows(field) ? shown_term(look_up(field, at, nullptr)) + " by default" : "absent";
}

Error Settings::error(ErrorCode code, std::string_view formula, const At& at,
                      std::string_view complaint) const {
  return Error(code, complaint).within(explain(formula, at)).within(file_);
}

Error Settings::unsupported(const Json& field, std::string_view value,
                            std::string_view reason) const {
  return field.error(ErrorCode::kUnsupported, fmt::format("is {}, but llama.cpp's {} {}", value,
                                                          family_.architecture, reason));
}

}  // namespace quantmill::family
