// The settings of a PEFT adapter.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/folder/json.h"

namespace quantmill {

/// adapter_config.json. Names are those of modules, such as "model.layers.0.mlp.up_proj".
class PeftConfig {
 public:
  struct Scaling {
    std::uint64_t rank;
    double factor;
  };

  /// Throws kUnsupported, naming the field, for an adapter that is no sum of weights.
  explicit PeftConfig(Json config);

  /// For each name, by `r`, `lora_alpha`, their patterns and `use_rslora`.
  std::vector<Scaling> scalings(std::span<const std::string> names) const;

  /// Whether `target_parameters` lists it.
  bool targets_parameter(std::string_view name) const;
  /// Whether the adapter trained a copy of this module, which is tied to no other.
  bool has_own_copy(std::string_view name) const;
  bool keeps_ties() const { return config_["ensure_weight_tying"].value_or(false); }
  bool uses_dora() const { return config_["use_dora"].value_or(false); }

 private:
  Json config_;
  std::vector<std::string> parameters_;
};

}  // namespace quantmill
