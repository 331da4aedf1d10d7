#include "quantize/type_menus.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "budget/measured_loss_model.h"
#include "model/diffusion.h"
#include "quantize/types/settle_types.h"
#include "quantmill/quant/parallel.h"
#include "text/name_list.h"

namespace quantmill {
namespace {

/// Without `allow_types`. The ternary, one-bit and FP4 types are for models that were trained in
/// them, and some runners lack them.
std::span<const DType> usual_types() {
  using enum DType;
  static constexpr DType kTypes[] = {IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S,  Q2_K, IQ3_XXS,
                                     IQ3_S, Q3_K,  IQ4_XS,  Q4_K,   IQ4_NL, Q4_0, Q4_1,
                                     Q5_K,  Q5_0,  Q5_1,    Q6_K,   Q8_0,   F16};
  return kTypes;
}

/// The types that a matrix may have, and what kept it from others.
struct LegalTypes {
  std::vector<DType> types;
  bool lacks_importance = false;
  bool is_quantized_already = false;
  bool fits_no_allowed_type = false;
};

LegalTypes legal_types(const Candidate& candidate, const ModelTraits& model,
                       const TypeOptions& options) {
  const PlannedTensor& tensor = candidate.tensor;
  std::vector<DType> allowed = options.allow_types;
  if (allowed.empty()) {
    if (can_hold_weights(tensor.type)) allowed = {tensor.type};
    std::ranges::remove_copy(usual_types(), std::back_inserter(allowed), tensor.type);
    std::erase_if(allowed, [&](DType type) {
      return type != tensor.type &&
             (((candidate.needs_eight_bits || candidate.is_cheap) && bits_per_value(type) < 8) ||
              (model.diffusion && !diffusion_decodes_quickly(type)) ||
              (candidate.tiny && !candidate.tiny->fit(type)));
    });
    if (candidate.tiny && tensor.type == DType::F32) allowed.push_back(DType::BF16);
  }
  LegalTypes legal;
  for (const DType type : allowed) {
    if (tensor.shape().row_length() % block_values(type) != 0) continue;
    const bool is_copy = exactly_as(tensor.source, type) != nullptr;
    if (!is_copy && !options.allow_requantize &&
        adds_second_loss(tensor.source.stored_type, type)) {
      legal.is_quantized_already = true;
    } else if (!is_copy && lacks_importance_for(candidate, type)) {
      legal.lacks_importance = true;
    } else {
      legal.types.push_back(type);
    }
  }
  if (!legal.types.empty()) return legal;
  if (legal.is_quantized_already || legal.lacks_importance) {
    throw Error(ErrorCode::kRefused,
                fmt::format("{}: every type of `allow_types` that fits it needs {}",
                            tensor.source.values->place(),
                            legal.is_quantized_already
                                ? "`allow_requantize`"
                                : "an imatrix entry; give one, or allow a type such as Q2_K"));
  }
  return {.types = {DType::F16}, .fits_no_allowed_type = true};
}

Menu menu_for(const Candidate& candidate, std::span<const DType> types, ExpectedLosses& expected,
              const TypeMenus::Cost& cost) {
  const std::vector<std::optional<double>> losses = expected.of(candidate, types);
  std::vector<Offer> offers;
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (const std::optional<double>& loss = losses[i])
      offers.push_back({types[i], cost(candidate, types[i]), *loss});
  }
  if (offers.empty()) {
    throw Error(ErrorCode::kValueTooLarge,
                candidate.tensor.source.values->place() + ": no allowed type can hold its values");
  }
  return menu_of(std::move(offers));
}

}  // namespace

std::shared_ptr<const LossModel> loss_model_for(std::span<const Candidate> candidates,
                                                const ModelTraits& traits,
                                                const QuantizeOptions& options) {
  if (options.types.loss_model) return options.types.loss_model;
  std::vector<WeightMatrix> model;
  for (const Candidate& candidate : candidates) {
    if (candidate.is_weights) model.push_back(weight_matrix(candidate));
  }
  return std::make_shared<MeasuredLossModel>(model, options.effort, traits.logit_gain);
}

TypeMenus::TypeMenus(std::span<const Candidate> candidates, const ModelTraits& model,
                     const QuantizeOptions& options, ExpectedLosses& losses, const Cost& cost) {
  std::vector<std::vector<DType>> types;
  std::set<std::string_view> remedies;
  for (std::size_t place = 0; place < candidates.size(); ++place) {
    const Candidate& candidate = candidates[place];
    if (!candidate.is_weights) continue;
    if (candidate.choice) {
      remedies.insert("fewer rules for types");
      continue;
    }
    LegalTypes legal = legal_types(candidate, model, options.types);
    if (legal.lacks_importance && !model.imatrix) remedies.insert("`imatrix`");
    if (legal.is_quantized_already) remedies.insert("`allow_requantize`");
    if (!options.types.allow_types.empty()) remedies.insert("more `allow_types`");
    if (legal.fits_no_allowed_type) unfit_.push_back(candidate.tensor.name);
    places_.push_back(place);
    types.push_back(std::move(legal.types));
  }
  if (!remedies.empty()) advice_ = fmt::format("; {} may allow less", joined(remedies, " or "));

  menus_.resize(places_.size());
  parallel_for(places_.size(), options.threads, [&](std::size_t i) {
    menus_[i] = menu_for(candidates[places_[i]], types[i], losses, cost);
  });
}

std::vector<Candidate> TypeMenus::choose(std::vector<Candidate> candidates,
                                         std::uint64_t spare_bytes, std::string_view option) const {
  std::uint64_t bytes = std::min(spare_bytes, most_spare_bytes());
  for (const Menu& menu : menus_) bytes += menu.front().bytes;
  const std::vector<Offer> offers = allocate(menus_, bytes);
  double total = 0;
  for (const Offer& offer : offers) total += offer.damage;
  for (std::size_t i = 0; i < offers.size(); ++i) {
    const double share = total > 0 ? offers[i].damage / total : 0;
    candidates[places_[i]].choice = {
        offers[i].type, fmt::format("{}: {:.2f}% of the expected loss", option, 100 * share)};
  }
  return candidates;
}

std::uint64_t TypeMenus::most_spare_bytes() const noexcept {
  std::uint64_t bytes = 0;
  for (const Menu& menu : menus_) bytes += menu.back().bytes - menu.front().bytes;
  return bytes;
}

}  // namespace quantmill
