// The values of a family's formulas for one config.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "convert/families/table.h"
#include "convert/folder/json.h"
#include "convert/mapping/folder_tensors.h"
#include "convert/mapping/formula.h"

namespace quantmill::family {

/// The most that llama.cpp loads.
inline constexpr std::uint32_t kMostLayers = 512;
inline constexpr std::uint32_t kMostExperts = 1024;
/// Far more than any model has. It bounds the tensors that are computed from the config.
inline constexpr std::uint32_t kLargestHead = 1 << 16;

/// Where a formula is evaluated.
struct At {
  std::uint32_t layer = 0;
  std::string prefix = {};  ///< Of the layer's tensors.
  std::string_view module = {};

  std::string name_of(std::string_view tensor) const {
    return std::string(prefix).append(module).append(tensor);
  }
};

/// What formulas know of a folder besides its config and tensors.
struct Circumstances {
  bool headless = false;             ///< It is an embedding model.
  bool untied = false;               ///< It has an output of its own, whatever the config says.
  std::set<std::string> spare = {};  ///< Tensors of the folder that may go unused.
};

/// A field that is a list gives the item for the layer, and NAME[N] is NAME in layer N. Built in:
/// - Layer, Headless, Untied, and EmbeddingRows.
/// - Has['tensor'], and Packed['tensor'] for one in MXFP4.
/// - Count['field']: how many items it has.
/// - Gelu[text]: whether it names GELU or one of its close approximations.
///
/// Errors name the fields that a value came from.
class Settings {
 public:
  /// `config` is all of config.json, and `file` its path.
  Settings(const Family& family, const Json& config, std::string file, const FolderTensors& tensors,
           Circumstances circumstances);

  /// The language model's part of the config.
  const Json& config() const noexcept { return config_; }
  /// Whether the config or the table gives this name a value.
  bool knows(std::string_view name) const;

  double number(std::string_view formula, const At& at = {}) const;
  bool holds(std::string_view formula, const At& at = {}) const { return number(formula, at) != 0; }
  /// Throws kMalformed unless it is whole and at least `least`, and kLimit past `most`.
  std::uint32_t count(std::string_view formula, const At& at = {}, std::uint32_t least = 1,
                      std::uint32_t most = INT32_MAX) const;
  /// The same for a list, whose members may be 0.
  std::vector<std::uint64_t> counts(std::string_view formulas, const At& at) const;

  /// As in `hidden_size = 64, head_dim = 16 by default`.
  std::string explain(std::string_view formulas, const At& at = {}) const;
  /// As in `config.json: hidden_size = 0: COMPLAINT`.
  Error error(ErrorCode code, std::string_view formula, const At& at,
              std::string_view complaint) const;
  /// As in `config.json: "hidden_act" is "relu", but llama.cpp's llama REASON`.
  Error unsupported(const Json& field, std::string_view value, std::string_view reason) const;
  /// The value of a field or its default, for a message.
  std::string shown(std::string_view field, const At& at) const;

 private:
  struct Field {
    Json value;
    mutable std::optional<std::vector<Json>> items = {};
  };
  using Trace = std::vector<std::string>;

  std::vector<Term> evaluate(std::string_view formulas, const At& at, Trace* trace = nullptr) const;
  Term look_up(std::string_view name, const At& at, Trace* trace) const;
  Term look_up(std::string_view name, const Term& argument, const At& at, Trace* trace) const;
  /// The field as it applies to a layer. It is absent if the config does not give it.
  Json field_in(std::string_view name, std::uint32_t layer) const;
  std::uint32_t checked_count(double value, std::string_view formula, const At& at,
                              std::uint32_t least, std::uint32_t most) const;

  const Family& family_;
  Json config_;
  std::string file_;
  const FolderTensors& tensors_;
  Circumstances circumstances_;
  std::map<std::string_view, Field> fields_;
  std::map<std::string_view, const Setting*> settings_;
  std::map<std::uint32_t, std::map<std::string_view, Json>> layer_fields_;
};

}  // namespace quantmill::family
