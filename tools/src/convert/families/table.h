// The form of a family's table. docs/adding-a-family.md explains it with an example.
//
// Whatever depends on the config is a formula (mapping/formula.h), in which a name in lower case is
// a field of config.json, and a capitalised one is only a Setting or built in (mapping/settings.h).
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace quantmill::family {

/// A name for formulas, or the default of a field. A later one replaces an earlier one.
struct Setting {
  std::string_view name;
  std::string_view formula;
  std::string_view if_null = {};  ///< Where a field that is null differs from one that is absent.
};

/// A key under the architecture's prefix. A later one replaces an earlier one.
struct Key {
  enum Type : std::uint8_t {
    kU32,
    kF32,    ///< Not negative.
    kScale,  ///< An f32 above zero, for which llama.cpp would take zero to mean "not set".
    kBool,
    kCounts,  ///< One u32 if all layers agree, or else an i32 for each.
    kFlags,   ///< A bool for each layer.
    kPeriod,  ///< The n for which the formula fails in just every nth layer.
  };

  std::string_view name;
  std::string_view formula;
  Type type = kU32;
  std::string_view when = "1";
};

/// What must hold in every layer for llama.cpp to compute the model. A later one for the same field
/// replaces an earlier one.
struct Limit {
  std::string_view field;  ///< The one to blame.
  std::string_view holds;
  std::string_view reason;  ///< It goes on from "but llama.cpp's qwen2".
  bool forcible = false;    ///< A published model breaks it, and still works after a fashion.
};

/// One tensor of the folder on its way to GGUF. Neighbours with one target are concatenated.
struct Rule {
  std::string_view from;  ///< With a "#" for an expert's number, the experts are stacked.
  std::string_view to;
  std::string_view shape;  ///< In the folder, outermost first.
  /// A chain of reshape(dims), slice(axis, start, count[, step]), regroup(axis, a, b[, groups]),
  /// transpose(), add(n) and negated_exp(), as source/transforms.h has them.
  std::string_view steps = {};
  /// Whether the weight has a bias. That has one value for each row, and is regrouped with them.
  std::string_view bias = "0";
  std::string_view when = "1";
};

/// A piece of a table, which families may share.
struct Part {
  std::vector<Setting> settings = {};
  std::vector<Key> keys = {};
  std::vector<Limit> limits = {};
  std::vector<Rule> model = {};
  std::vector<Rule> layer = {};       ///< For each layer, and under its prefix on both sides.
  std::vector<Rule> prediction = {};  ///< What a prediction layer has besides.
  /// Tensors that take no part in the result: ends of names, or starts if they end in a dot.
  std::vector<std::string_view> dropped = {};
  std::string_view when = "1";   ///< The layers that `layer` is for.
  std::string_view module = {};  ///< What the names in `layer` start with, in Has[] too.
};

/// What llama.cpp's graph can do with rotary positions, besides linear scaling and YaRN.
struct Rope {
  enum Local : std::uint8_t {
    kAlike,     ///< Sliding layers rotate as the others do.
    kUnscaled,  ///< They have the same theta, and no scaling.
    kOwnTheta,  ///< They have a theta of their own, and no scaling but the attention factor.
  };

  bool used = true;
  bool partial = false;       ///< Only a part of a head may rotate.
  bool divisors = false;      ///< It reads rope_freqs.
  bool long_factors = false;  ///< It reads rope_factors_long and rope_factors_short.
  bool yarn_is_long = false;  ///< The config's "yarn" is an old name for "longrope".
  bool proportional = false;  ///< It requires rope_freqs, which may hold frequencies at zero.
  bool latent = false;        ///< YaRN scales the whole product of queries and keys.
  bool sections = false;      ///< It requires the sections of multimodal positions.
  /// The family is published with a YaRN ramp whose ends llama.cpp rounds, at a negligible cost.
  bool rounds_ramp = false;
  Local local = kAlike;
  std::string_view fallback = "{}";  ///< The class's rope_parameters, as JSON.
};

/// Where a folder has its tensors.
struct Names {
  std::string_view base = "model.";  ///< The folder of a base class lacks it.
  std::string_view layers = "layers.";
  std::string_view embedding = "embed_tokens.weight";
  /// If not empty, prediction layers are counted from 0 under this, and not after the others.
  std::string_view prediction = {};
  /// The tensor that shows a prediction layer. It is left out unless a part has rules for it.
  std::string_view prediction_sign = {};
};

struct Family {
  std::string_view architecture;
  std::vector<std::string_view> classes;
  /// For a config that names no class, as that inside a multimodal one.
  std::vector<std::string_view> model_types;
  std::vector<Part> parts;
  Rope rope = {};
  Names names = {};
  bool always_tied = false;  ///< llama.cpp loads no output matrix.
  /// The texts of tokens that have these roles, where the tokenizer's files do not say.
  std::string_view bos = {}, eot = {}, eom = {};
};

}  // namespace quantmill::family
