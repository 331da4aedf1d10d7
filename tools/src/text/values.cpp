// Metadata values from text.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "quantmill/gguf/limits.h"
#include "quantmill/tools/text/choices.h"
#include "quantmill/tools/text/values.h"
#include "text/ascii.h"
#include "text/known_values.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace quantmill {
namespace {

constexpr std::string_view kArraySuffix = "[]";

template <class T>
std::optional<Value> number_value(std::string_view text) {
  text = trimmed(text);
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  const std::optional<T> number = to_number<T>(text);
  if (!number || !std::isfinite(static_cast<double>(*number))) return std::nullopt;
  return Value(*number);
}

std::optional<Value> truth_value(std::string_view text) {
  const std::string word = lower_case(trimmed(text));
  if (word != "true" && word != "false") return std::nullopt;
  return Value(word == "true");
}

std::optional<Value> string_value(std::string_view text) { return Value(text); }

struct ValueSyntax {
  ValueType type;
  std::optional<Value> (*read)(std::string_view text);
};

constexpr ValueSyntax kValueSyntaxes[] = {
    {ValueType::kU8, number_value<std::uint8_t>},
    {ValueType::kI8, number_value<std::int8_t>},
    {ValueType::kU16, number_value<std::uint16_t>},
    {ValueType::kI16, number_value<std::int16_t>},
    {ValueType::kU32, number_value<std::uint32_t>},
    {ValueType::kI32, number_value<std::int32_t>},
    {ValueType::kU64, number_value<std::uint64_t>},
    {ValueType::kI64, number_value<std::int64_t>},
    {ValueType::kF32, number_value<float>},
    {ValueType::kF64, number_value<double>},
    {ValueType::kBool, truth_value},
    {ValueType::kString, string_value},
};

const ValueSyntax& syntax_of(std::string_view type) {
  std::vector<std::string_view> names;
  for (const ValueSyntax& syntax : kValueSyntaxes) {
    names.push_back(value_type_name(syntax.type));
    if (names.back() == type) return syntax;
  }
  throw unknown_word("value type", type, names);
}

Error unfit_text(std::string_view text, std::string_view type) {
  return {ErrorCode::kInvalidArgument,
          fmt::format("\"{:.100}\" is no value of type {}", text, type)};
}

Value array_value(std::string_view text, std::string_view type) {
  const ValueSyntax& syntax = syntax_of(type.substr(0, type.size() - kArraySuffix.size()));
  const auto list = nlohmann::json::parse(text, nullptr, false);
  if (!list.is_array()) throw unfit_text(text, fmt::format("{}, written as a JSON list", type));
  std::vector<Value> items;
  for (const auto& item : list) {
    if (!item.is_primitive() || item.is_string() != (syntax.type == ValueType::kString)) {
      throw unfit_text(text, type);
    }
    const auto value = syntax.read(item.is_string() ? item.get<std::string>() : item.dump());
    if (!value) throw unfit_text(item.dump(), value_type_name(syntax.type));
    items.push_back(*value);
  }
  return Value::array(syntax.type, items);
}

Value typed_value(std::string_view text, std::string_view type) {
  if (type.ends_with(kArraySuffix)) return array_value(text, type);
  const std::optional<Value> value = syntax_of(type).read(text);
  if (!value) throw unfit_text(text, type);
  return *value;
}

/// The first of these types that can hold the text, or else the last.
std::string_view first_fitting(std::string_view text,
                               std::initializer_list<std::string_view> types) {
  for (const std::string_view type : types) {
    if (syntax_of(type).read(text)) return type;
  }
  return std::rbegin(types)[0];
}

bool is_template_key(std::string_view key) {
  return contains(key, "chat_template") && !key.ends_with("chat_templates");
}

/// Runners take a template that is there for the model's, and would then send it empty prompts.
void refuse_blank_template(std::string_view text) {
  for (const std::string_view blank : {"\uFEFF", "\u00A0", "\u200B", "\u3000"}) {
    while (trimmed(text).starts_with(blank)) text = trimmed(text).substr(blank.size());
  }
  if (trimmed(text).empty()) {
    throw Error(ErrorCode::kInvalidArgument, "the template is empty; to have none, remove the key");
  }
}

/// The model would get the name for every prompt.
void refuse_file_name(std::string_view text) {
  std::error_code ignored;
  if (is_path_for_template(text) ||
      (is_bare_template(text) && std::filesystem::is_regular_file(trimmed(text), ignored))) {
    throw Error(
        ErrorCode::kInvalidArgument,
        fmt::format("\"{}\" is a file's name, not a template; meta's `from_file` reads a file",
                    trimmed(text)));
  }
}

/// Runners refuse a known key of another type than they expect, so the name counts before the text.
std::string_view new_key_type(std::string_view key, std::string_view text) {
  const auto ends_in = [&](std::initializer_list<std::string_view> endings) {
    return std::ranges::any_of(endings, [&](std::string_view end) { return key.ends_with(end); });
  };
  if (is_template_key(key)) return "string";
  const auto list = nlohmann::json::parse(text, nullptr, false);
  if (list.is_array() && !list.empty()) {
    if (list.front().is_string()) return "string[]";
    if (list.front().is_boolean()) return "bool[]";
    return std::ranges::all_of(list, &nlohmann::json::is_number_integer) ? "i32[]" : "f32[]";
  }
  if (ends_in({"freq_base", "freq_base_swa", "epsilon", "_scale", ".scale", "scaling.factor",
               "attn_factor", "softcapping", ".alpha", ".temp", "top_p", "min_p"})) {
    return "f32";
  }
  if (key.starts_with("general.") && !key.starts_with("general.sampling.") &&
      !ends_in({"file_type", "quantization_version", "alignment", ".count"})) {
    return "string";
  }
  return first_fitting(text, {"bool", "u32", "i32", "u64", "i64", "f32", "string"});
}

std::string override_type(std::string kind, const Value* old_value, std::string_view text) {
  if (kind == "str") return "string";
  if (kind == "float") {
    return old_value != nullptr && old_value->type() == ValueType::kF64 ? "f64" : "f32";
  }
  if (kind != "int") return kind;
  if (old_value != nullptr && old_value->is_integer()) return old_value->type_name();
  return std::string(first_fitting(text, {"u32", "i32", "u64", "i64"}));
}

}  // namespace

void set_from_text(Metadata& metadata, std::string_view key, std::string_view text,
                   std::string_view type) {
  if (key.empty() || key.size() > limits::kKeyBytes || key.find('\0') != std::string_view::npos) {
    throw Error(ErrorCode::kInvalidArgument, "a key must have 1 to 65535 bytes, and no NUL");
  }
  require_utf8(key, fmt::format("the key \"{:.100}\"", printable(key)));
  std::string name = lower_case(type);
  if (const Value* old_value = metadata.find(key); name.empty() && old_value != nullptr) {
    name = old_value->type_name();
  } else if (name.empty()) {
    name = new_key_type(key, text);
  }
  try {
    require_utf8(text, "the value");
    if (is_template_key(key)) {
      refuse_blank_template(text);
      refuse_file_name(text);
    }
    metadata.set(key, typed_value(text, name));
  } catch (const Error& error) {
    throw error.within(key);
  }
}

void apply_override(Metadata& metadata, std::string_view text) {
  const std::size_t sign = text.find('=');
  const std::size_t colon = text.find(':', sign);
  if (colon == std::string_view::npos || colon == sign + 1) {
    throw Error(
        ErrorCode::kInvalidArgument,
        fmt::format("\"{:.100}\" is not KEY=KIND:VALUE, as in general.name=str:Mine", text));
  }
  const std::string_view key = text.substr(0, sign);
  const std::string_view value = text.substr(colon + 1);
  const std::string kind = lower_case(text.substr(sign + 1, colon - sign - 1));
  set_from_text(metadata, key, value, override_type(kind, metadata.find(key), value));
  metadata.set_last(key, metadata.at(key));
}

}  // namespace quantmill
