// Rotary positions: both spellings of their settings, and every kind of scaling.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "convert/mapping/mapping.h"

namespace quantmill::family {
namespace {

constexpr std::string_view kOriginalContext = "original_max_position_embeddings";
/// Both ends of the range keep quotients within a float.
constexpr double kSmallestFactor = 1e-15;
constexpr double kLargestFactor = 1e15;
/// llama.cpp's own, for which it reads no keys.
constexpr double kBetaFast = 32;
constexpr double kBetaSlow = 1;

double positive_number(const Json& field) {
  const auto value = field.as<double>();
  if (!(value >= kSmallestFactor && value <= kLargestFactor)) {
    throw field.error(ErrorCode::kMalformed, "must be between 1e-15 and 1e15");
  }
  return value;
}

/// Transformers takes 0 for absent in these fields.
double nonzero_or(const Json& field, double fallback) {
  return field.value_or(0.0) == 0 ? fallback : positive_number(field);
}

Json kind_field(const Json& parameters) {
  return parameters["rope_type"].or_else(parameters["type"]);
}

/// The pairs over which YaRN goes from the trained frequencies to the scaled ones.
struct YarnRamp {
  double start;
  double end;
  bool operator==(const YarnRamp&) const = default;
};

class RopeKeys {
 public:
  explicit RopeKeys(const Conversion& conversion)
      : conversion_(conversion), settings_(conversion.settings), rope_(conversion.family.rope) {
    const Json& config = settings_.config();
    const Json old = config["rope_scaling"];
    Json given = config["rope_parameters"];
    const bool nested = given["full_attention"] || given["sliding_attention"];
    if (nested) {
      if (rope_.local == Rope::kAlike) throw unsupported(given, "has one kind for all layers");
      local_ = given["sliding_attention"];
      given = given["full_attention"];
    }
    const Json fallback = Json::parse(std::string(rope_.fallback), "the class's rope_parameters");
    parameters_ = old.size() > 0 ? old : given.or_else(fallback);
    theta_ = number(parameters_["rope_theta"].or_else(given["rope_theta"]), "rope_theta");
    if (theta_ <= 1) throw config["rope_theta"].error(ErrorCode::kMalformed, "must be above 1");
    share_ = number(parameters_["partial_rotary_factor"].or_else(given["partial_rotary_factor"]),
                    "partial_rotary_factor");
    kind_ = kind_field(parameters_).value_or<std::string_view>("default");
    if (kind_ == "su" || (kind_ == "yarn" && rope_.yarn_is_long)) kind_ = "longrope";
  }

  void add() {
    add_dimensions();
    conversion_.set("rope.freq_base", static_cast<float>(theta_));
    if (rope_.local != Rope::kAlike) add_local();
    if (rope_.sections) add_sections();
    if (kind_ == "linear") {
      add_scaling("linear", positive_number(parameters_["factor"]));
    } else if (kind_ == "yarn" && !rope_.proportional) {
      add_yarn();
    } else if (kind_ == "llama3" && rope_.divisors) {
      add_llama3();
    } else if (kind_ == "longrope" && rope_.long_factors) {
      add_long_factors();
    } else if (kind_ == "dynamic" && parameters_["alpha"]) {
      throw unsupported(parameters_["alpha"], "has no such scaling");
    } else if (kind_ != "default" && kind_ != "dynamic" && !is_proportional()) {
      // Dynamic scaling changes nothing within the trained length.
      throw unsupported(kind_field(parameters_), "has no such scaling");
    }
    if (rope_.proportional) add_proportional();
  }

 private:
  Error unsupported(const Json& field, std::string_view reason) const {
    return settings_.unsupported(field, field.to_string(60), reason);
  }

  bool is_proportional() const { return kind_ == "proportional" && rope_.proportional; }

  /// A field among the parameters, or else the setting of the old spelling.
  double number(const Json& field, std::string_view name) const {
    if (field) return positive_number(field);
    const double value = settings_.number(name);
    if (value >= kSmallestFactor && value <= kLargestFactor) return value;
    throw settings_.error(ErrorCode::kMalformed, name, {}, "it must be between 1e-15 and 1e15");
  }

  std::uint32_t original_context() const {
    // As in Transformers, the top level has the last word.
    const Json field = parameters_[kOriginalContext];
    const bool above = settings_.config()[kOriginalContext] || !field;
    if (above)
      return settings_.count(settings_.knows(kOriginalContext) ? kOriginalContext : "Context", {},
                             2);
    const auto length = field.as<std::uint32_t>();
    if (length < 2) throw field.error(ErrorCode::kMalformed, "must be 2 or more");
    return length;
  }

  double factor_or_ratio() const {
    const Json factor = parameters_["factor"];
    return factor ? positive_number(factor) : settings_.number("Context") / original_context();
  }

  /// The number of tokens in which a pair turns once.
  double wavelength(std::size_t pair) const {
    return 2 * std::numbers::pi * std::pow(theta_, 2 * static_cast<double>(pair) / dimensions_);
  }

  void add_tensor(const char* name, const std::vector<float>& values) const {
    const NamedTensor tensor(name, Tensor::from_values({values.size()}, values));
    conversion_.result.tensors.emplace_back(tensor);
  }

  /// `divisor_of` gives what divides a pair's frequency.
  template <class Divisor>
  void add_divisors(const Divisor& divisor_of) const {
    std::vector<float> divisors(dimensions_ / 2);
    for (std::size_t pair = 0; pair < divisors.size(); ++pair) {
      divisors[pair] = static_cast<float>(divisor_of(pair));
    }
    add_tensor("rope_freqs.weight", divisors);
  }

  void add_scaling(const char* type, double factor) const {
    conversion_.set("rope.scaling.type", type);
    conversion_.set("rope.scaling.factor", static_cast<float>(factor));
  }

  void add_dimensions() {
    const std::string_view head = settings_.knows("RopeHead") ? "RopeHead" : "Head";
    dimensions_ = settings_.count(head, {}, 2, kLargestHead);
    if (share_ > 1 || (share_ < 1 && !rope_.partial && !is_proportional())) {
      throw settings_.unsupported(
          parameters_["partial_rotary_factor"].or_else(settings_.config()["partial_rotary_factor"]),
          fmt::format("{}", share_), "rotates just the whole of a head");
    }
    if (!is_proportional()) dimensions_ = static_cast<std::uint32_t>(dimensions_ * share_);
    if (dimensions_ == 0 || dimensions_ % 2 != 0) {
      throw settings_.error(
          ErrorCode::kUnsupported, head, {},
          fmt::format("{} values of a head rotate, which are no pairs", dimensions_));
    }
    conversion_.set("rope.dimension_count", dimensions_);
  }

  void add_local() const {
    if (kind_field(local_).value_or<std::string_view>("default") != "default") {
      throw unsupported(kind_field(local_), "does not scale the sliding layers");
    }
    if (local_["partial_rotary_factor"].value_or(1.0) != 1) {
      throw unsupported(local_["partial_rotary_factor"], "rotates just the whole of a head");
    }
    const Json theta = local_["rope_theta"];
    if (rope_.local == Rope::kOwnTheta) {
      conversion_.set("rope.freq_base_swa",
                      static_cast<float>(number(theta, "rope_local_base_freq")));
    } else if (theta.value_or(theta_) != theta_) {
      throw unsupported(theta, "has one theta for all layers");
    }
  }

  /// Pairs take turns among three positions, which for text are equal. llama.cpp gives a pair that
  /// is past its section a fourth position, so such sections make way for the usual ones.
  void add_sections() const {
    const Json field = parameters_["mrope_section"];
    std::vector<std::int32_t> sections = field.to_vector<std::int32_t>();
    const bool even = sections.size() == 3 && sections[0] >= sections[1] &&
                      sections[1] >= sections[2] && sections[2] > 0 &&
                      sections[0] - sections[2] <= 1 && sections[0] < std::int32_t{kLargestHead};
    if (!even) sections = {11, 11, 10};
    sections.push_back(0);
    conversion_.set("rope.dimension_sections", Value::array(sections));
  }

  void add_llama3() const {
    const double factor = positive_number(parameters_["factor"]);
    const double low = positive_number(parameters_["low_freq_factor"]);
    const double high = positive_number(parameters_["high_freq_factor"]);
    if (high < low) {
      throw parameters_["high_freq_factor"].error(ErrorCode::kMalformed,
                                                  "is below low_freq_factor");
    }
    const double original = original_context();
    add_divisors([&](std::size_t pair) {
      const double turns = original / wavelength(pair);
      const double kept = turns >= high ? 1 : turns <= low ? 0 : (turns - low) / (high - low);
      return 1 / ((1 - kept) / factor + kept);
    });
  }

  void add_long_factors() const {
    for (const auto& [name, tensor] : {std::pair("long_factor", "rope_factors_long.weight"),
                                       std::pair("short_factor", "rope_factors_short.weight")}) {
      const Json field = parameters_[name];
      if (field.size() != dimensions_ / 2) {
        throw field.error(ErrorCode::kMalformed,
                          fmt::format("must have {} values", dimensions_ / 2));
      }
      std::vector<float> values;
      field.for_each_item(
          [&](const Json& item) { values.push_back(static_cast<float>(positive_number(item))); });
      add_tensor(tensor, values);
    }
    const std::uint32_t original = original_context();
    const double factor = std::max(factor_or_ratio(), 1.0);
    const double usual = std::sqrt(1 + std::log(factor) / std::log(original));
    conversion_.set("rope.scaling.type", "longrope");
    conversion_.set("rope.scaling.original_context_length", original);
    conversion_.set("rope.scaling.attn_factor",
                    static_cast<float>(nonzero_or(parameters_["attention_factor"], usual)));
  }

  void add_proportional() const {
    constexpr double kStill = 1e30;
    const double factor = is_proportional() ? nonzero_or(parameters_["factor"], 1) : 1;
    const auto turning = static_cast<std::size_t>(share_ * dimensions_ / 2);
    add_divisors([&](std::size_t pair) { return pair < turning ? factor : kStill; });
  }

  YarnRamp yarn_ramp(double beta_fast, double beta_slow, bool rounded) const {
    const auto pair_with = [&](double turns) {
      return dimensions_ * std::log(original_context() / (turns * 2 * std::numbers::pi)) /
             (2 * std::log(theta_));
    };
    const double start = pair_with(beta_fast);
    const double end = pair_with(beta_slow);
    return {std::max(rounded ? std::floor(start) : start, 0.0),
            std::min(rounded ? std::ceil(end) : end, dimensions_ - 1.0)};
  }

  void add_yarn() const {
    const double factor = factor_or_ratio();
    const auto magnitude = [&](double weight) {
      return 1 + 0.1 * weight * std::log(std::max(factor, 1.0));
    };
    const double mscale = nonzero_or(parameters_["mscale"], 0);
    const double all_dims = nonzero_or(parameters_["mscale_all_dim"], 0);
    const double attention = nonzero_or(
        parameters_["attention_factor"],
        mscale > 0 && all_dims > 0 ? magnitude(mscale) / magnitude(all_dims) : magnitude(1));

    const double fast = nonzero_or(parameters_["beta_fast"], kBetaFast);
    const double slow = nonzero_or(parameters_["beta_slow"], kBetaSlow);
    const bool rounded = rope_.rounds_ramp || parameters_["truncate"].value_or(true);
    const YarnRamp ramp = yarn_ramp(fast, slow, rounded);
    if (ramp != yarn_ramp(kBetaFast, kBetaSlow, true)) {
      if (rope_.divisors) return add_yarn_as_divisors(factor, ramp, attention);
      const char* field = !rounded ? "truncate" : fast != kBetaFast ? "beta_fast" : "beta_slow";
      conversion_.refuse_unless_forced(unsupported(
          parameters_[field],
          "rounds YaRN's ramp, and has the betas 32 and 1 unless it is started with others"));
    }

    add_scaling("yarn", factor);
    conversion_.set("rope.scaling.original_context_length", original_context());
    const bool scales_product = rope_.latent && all_dims > 0;
    if (scales_product) {
      conversion_.set("rope.scaling.yarn_log_multiplier", static_cast<float>(0.1 * all_dims));
    }
    // llama.cpp multiplies by the usual factor itself, unless it scales the whole product.
    const double rest = scales_product ? attention : attention / magnitude(1);
    const auto is_one = [](double value) { return std::abs(value - 1) < 1e-6; };
    if (rope_.latent ? !is_one(attention) : rope_.local == Rope::kOwnTheta && !is_one(rest)) {
      throw settings_.unsupported(
          parameters_, fmt::format("YaRN with an attention factor of {:.4}", attention),
          rope_.latent ? "needs mscale to equal mscale_all_dim" : "would scale sliding layers too");
    }
    if (!is_one(rest)) conversion_.set("rope.scaling.attn_factor", static_cast<float>(rest));
  }

  void add_yarn_as_divisors(double factor, const YarnRamp& ramp, double attention) const {
    const double width = ramp.end == ramp.start ? 0.001 : ramp.end - ramp.start;
    add_divisors([&](std::size_t pair) {
      const double scaled = std::clamp((static_cast<double>(pair) - ramp.start) / width, 0.0, 1.0);
      return 1 / (scaled / factor + 1 - scaled);
    });
    conversion_.set("rope.scaling.attn_factor", static_cast<float>(attention));
  }

  const Conversion& conversion_;
  const Settings& settings_;
  const Rope& rope_;
  Json parameters_;  ///< Of the layers with full attention.
  Json local_;       ///< Of the sliding ones, if the config has them apart.
  std::string_view kind_;
  double theta_ = 0;
  double share_ = 1;  ///< Of a head, which rotates.
  std::uint32_t dimensions_ = 0;
};

}  // namespace

void add_rope(const Conversion& conversion) { RopeKeys(conversion).add(); }

}  // namespace quantmill::family
