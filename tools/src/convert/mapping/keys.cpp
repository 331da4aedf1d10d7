// The limits and the keys of a family's table.
#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <vector>

#include "convert/mapping/mapping.h"

namespace quantmill::family {
namespace {

/// llama.cpp makes no shorter context than this.
constexpr std::uint32_t kShortestContext = 256;

/// The rows of all parts, where a later one has replaced an earlier one of its name.
template <class Row>
std::vector<Row> final_rows(const Family& family, std::vector<Row> Part::*rows,
                            std::string_view Row::*name) {
  std::vector<Row> result;
  for (const Part& part : family.parts) {
    for (const Row& row : part.*rows) {
      const auto earlier = std::ranges::find(result, row.*name, name);
      if (earlier == result.end()) {
        result.push_back(row);
      } else {
        *earlier = row;
      }
    }
  }
  return result;
}

Value float_key(const Settings& settings, const Key& key) {
  const double value = settings.number(key.formula);
  const bool is_scale = key.type == Key::kScale;
  if (value < (is_scale ? FLT_MIN : 0) || value > FLT_MAX) {
    throw settings.error(ErrorCode::kMalformed, key.formula, {},
                         is_scale ? "a float above 0 is needed" : "a float of 0 or more is needed");
  }
  return static_cast<float>(value);
}

Value counts_key(const Conversion& conversion, const Key& key) {
  std::vector<std::int32_t> values(conversion.layers + conversion.prediction_layers);
  for (std::uint32_t layer = 0; layer < values.size(); ++layer) {
    values[layer] = static_cast<std::int32_t>(conversion.settings.count(key.formula, {layer}));
  }
  if (std::ranges::min(values) != std::ranges::max(values)) return Value::array(values);
  return static_cast<std::uint32_t>(values.front());
}

Value flags_key(const Conversion& conversion, const Key& key) {
  std::vector<bool> flags(conversion.layers);
  for (std::uint32_t layer = 0; layer < conversion.layers; ++layer) {
    flags[layer] = conversion.settings.holds(key.formula, {layer});
  }
  return Value::array(flags);
}

Value period_key(const Conversion& conversion, const Key& key) {
  const Settings& settings = conversion.settings;
  std::uint32_t period = 1;
  while (period <= conversion.layers && settings.holds(key.formula, {period - 1})) ++period;
  for (std::uint32_t layer = 0; layer < conversion.layers; ++layer) {
    if (settings.holds(key.formula, {layer}) != ((layer + 1) % period != 0)) {
      throw settings.unsupported(settings.config()["layer_types"],
                                 fmt::format("irregular at layer {}", layer),
                                 "has full attention in just every nth layer");
    }
  }
  return period;
}

Value key_value(const Conversion& conversion, const Key& key) {
  switch (key.type) {
    case Key::kF32:
    case Key::kScale:
      return float_key(conversion.settings, key);
    case Key::kBool:
      return conversion.settings.holds(key.formula);
    case Key::kCounts:
      return counts_key(conversion, key);
    case Key::kFlags:
      return flags_key(conversion, key);
    case Key::kPeriod:
      return period_key(conversion, key);
    case Key::kU32:
      break;
  }
  return conversion.settings.count(key.formula, {}, 0);
}

/// Within a window, attention that does not slide is the same as attention that does.
std::uint32_t context_length(const Conversion& conversion) {
  const Settings& settings = conversion.settings;
  const std::uint32_t trained = settings.count("Context");
  std::uint32_t context = trained;
  for (std::uint32_t layer = 0; layer < conversion.layers; ++layer) {
    const std::uint32_t window = settings.count("IgnoredWindow", {layer}, 0);
    if (window > 0) context = std::min(context, window);
  }
  if (context == trained) return context;
  if (context < kShortestContext) {
    throw settings.unsupported(settings.config()["sliding_window"], std::to_string(context),
                               "has no sliding window");
  }
  conversion.result.warnings.push_back(fmt::format(
      "the context length is lowered from {} to the sliding_window of {}, which llama.cpp's {} "
      "does not apply",
      trained, context, conversion.family.architecture));
  return context;
}

void check_expert_counts(const Conversion& conversion, const std::vector<Key>& keys) {
  const Settings& settings = conversion.settings;
  const auto experts = std::ranges::find(keys, "expert_count", &Key::name);
  const auto used = std::ranges::find(keys, "expert_used_count", &Key::name);
  if (experts == keys.end() || used == keys.end() || !settings.holds(experts->when)) return;
  settings.count(used->formula, {}, 1, settings.count(experts->formula, {}, 1, kMostExperts));
}

}  // namespace

void check_limits(const Conversion& conversion) {
  const Settings& settings = conversion.settings;
  // Other sizes are divided by these.
  settings.count("Heads");
  settings.count("Hidden");
  for (const Limit& limit : final_rows(conversion.family, &Part::limits, &Limit::field)) {
    for (std::uint32_t layer = 0; layer < conversion.layers; ++layer) {
      if (settings.holds(limit.holds, {layer})) continue;
      const Error problem = settings.unsupported(
          settings.config()[limit.field], settings.shown(limit.field, {layer}), limit.reason);
      if (!limit.forcible) throw Error(problem);
      conversion.refuse_unless_forced(problem);
      break;
    }
  }
}

void add_keys(const Conversion& conversion) {
  conversion.set("block_count", conversion.layers + conversion.prediction_layers);
  if (conversion.prediction_layers > 0) {
    conversion.set("nextn_predict_layers", conversion.prediction_layers);
  }
  conversion.set("context_length", context_length(conversion));
  const std::vector<Key> keys = final_rows(conversion.family, &Part::keys, &Key::name);
  check_expert_counts(conversion, keys);
  for (const Key& key : keys) {
    if (conversion.settings.holds(key.when)) conversion.set(key.name, key_value(conversion, key));
  }
  conversion.set("vocab_size", conversion.settings.count("Vocab"));
}

}  // namespace quantmill::family
