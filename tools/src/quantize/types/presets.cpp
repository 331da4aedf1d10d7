#include "quantmill/tools/presets.h"

#include <vector>

#include "quantmill/tensor/text.h"
#include "quantmill/tools/text/choices.h"
#include "text/ascii.h"
#include "text/numbers.h"

namespace quantmill {
namespace {

constexpr Preset kPresets[] = {
    {"F32", 0, DType::F32},
    {"F16", 1, DType::F16},
    {"BF16", 32, DType::BF16},
    {"Q8_0", 7, DType::Q8_0},
    {"Q6_K", 18, DType::Q6_K},
    {"Q5_K_M", 17, DType::Q5_K, "Q5_K"},
    {"Q5_K_S", 16, DType::Q5_K},
    {"Q5_1", 9, DType::Q5_1},
    {"Q5_0", 8, DType::Q5_0},
    {"Q4_K_M", 15, DType::Q4_K, "Q4_K"},
    {"Q4_K_S", 14, DType::Q4_K},
    {"Q4_1", 3, DType::Q4_1},
    {"Q4_0", 2, DType::Q4_0},
    {"IQ4_NL", 25, DType::IQ4_NL},
    {"IQ4_XS", 30, DType::IQ4_XS},
    {"MXFP4_MOE", 38, DType::MXFP4},
    {"Q3_K_L", 13, DType::Q3_K},
    {"Q3_K_M", 12, DType::Q3_K, "Q3_K"},
    {"Q3_K_S", 11, DType::Q3_K},
    {"IQ3_M", 27, DType::IQ3_S},
    {"IQ3_S", 26, DType::IQ3_S},
    {"IQ3_XS", 22, DType::IQ3_S},
    {"IQ3_XXS", 23, DType::IQ3_XXS},
    {"Q2_K", 10, DType::Q2_K},
    {"Q2_K_S", 21, DType::Q2_K},
    {"IQ2_M", 29, DType::IQ2_S},
    {"IQ2_S", 28, DType::IQ2_XS},
    {"IQ2_XS", 20, DType::IQ2_XS},
    {"IQ2_XXS", 19, DType::IQ2_XXS},
    {"Q2_0", 41, DType::Q2_0},
    {"TQ2_0", 37, DType::TQ2_0},
    {"TQ1_0", 36, DType::TQ1_0},
    {"IQ1_M", 31, DType::IQ1_M},
    {"IQ1_S", 24, DType::IQ1_S},
    {"Q1_0", 40, DType::Q1_0},
    {"COPY", std::nullopt, std::nullopt},
    // After those that they widen, which an id or a base type finds first.
    {"Q6_K_L", 18, DType::Q6_K, "Q6_K_XL", "Q6_K"},
    {"Q5_K_L", 17, DType::Q5_K, "Q5_K_XL", "Q5_K_M"},
    {"Q4_K_L", 15, DType::Q4_K, "Q4_K_XL", "Q4_K_M"},
    {"Q3_K_XL", 13, DType::Q3_K, "", "Q3_K_L"},
    {"Q2_K_L", 10, DType::Q2_K, "Q2_K_XL", "Q2_K"},
};

}  // namespace

std::span<const Preset> presets() noexcept { return kPresets; }

const Preset* find_preset(std::string_view text) {
  text = trimmed(text);
  const auto id = to_number<std::uint32_t>(text);
  for (const Preset& preset : kPresets) {
    if ((id && id == preset.id) || equal_ignoring_case(text, preset.name) ||
        (!text.empty() && equal_ignoring_case(text, preset.alias))) {
      return &preset;
    }
  }
  return nullptr;
}

const Preset& parse_preset(std::string_view text) {
  if (const Preset* preset = find_preset(text)) return *preset;
  std::vector<std::string_view> names;
  for (const Preset& preset : kPresets) names.push_back(preset.name);
  throw unknown_word("preset", text, names);
}

}  // namespace quantmill
