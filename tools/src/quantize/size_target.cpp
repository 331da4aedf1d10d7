#include "quantize/size_target.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "budget/resident_bytes.h"
#include "quantize/type_menus.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

/// A budget in bytes: those of the files, those of the running model, or for bits per weight those
/// of the tensors alone.
class Allowance {
 public:
  /// Zeros that pad a model are no weights, so `own` is the form without them.
  Allowance(const Budget& budget, const ModelForm& own, std::uint64_t alignment)
      : budget_(budget), alignment_(budget.bytes > 0 ? alignment : 1) {
    for (const Candidate& candidate : own.candidates) {
      weights_ += static_cast<double>(candidate.tensor.shape().elements());
    }
  }

  std::string_view option() const {
    return budget_.bytes > 0          ? "`target_size`"
           : budget_.memory_bytes > 0 ? "`target_memory`"
                                      : "`target_bpw`";
  }

  std::uint64_t bytes() const {
    if (budget_.bits_per_weight == 0) return budget_.bytes + budget_.memory_bytes;
    return static_cast<std::uint64_t>(std::min(budget_.bits_per_weight * weights_ / 8, 0x1p63));
  }

  std::uint64_t used_by(const Output& output) const {
    if (output.memory) return output.memory->total_bytes();
    if (budget_.bytes > 0) return output.byte_size();
    std::uint64_t bytes = 0;
    for (const PlannedTensor& tensor : output.tensors) bytes += tensor.byte_size();
    return bytes;
  }

  std::uint64_t cost_of(const Candidate& candidate, DType type) const {
    const PlannedTensor& tensor = candidate.tensor;
    if (budget_.memory_bytes > 0) {
      return resident_bytes({tensor.name, type, tensor.shape()},
                            candidate.traits.is_tied_embedding());
    }
    return (byte_size(type, tensor.shape()) + alignment_ - 1) / alignment_ * alignment_;
  }

  /// Bits are rounded up, so that asking for them succeeds.
  std::string describe(std::uint64_t bytes) const {
    if (budget_.bits_per_weight == 0) {
      return fmt::format("{} bytes ({}){}", bytes, format_size(bytes),
                         budget_.memory_bytes > 0 ? " of memory" : "");
    }
    const double bits = 8 * static_cast<double>(bytes) / std::max(weights_, 1.0);
    return fmt::format("{:.3f} bits per weight", (std::floor(bits * 1000) + 1) / 1000);
  }

 private:
  Budget budget_;
  std::uint64_t alignment_;
  double weights_ = 0;
};

/// One form of the model under one budget.
class FormFitter {
 public:
  FormFitter(const Allowance& allowance, const ModelForm& form, const BudgetContext& context,
             const DraftMaker& make)
      : allowance_(allowance),
        form_(form),
        make_(make),
        candidates_(with_tied_choice(form.candidates, context.options.types)),
        menus_(candidates_, context.model, context.options, context.losses,
               [&](const Candidate& candidate, DType type) {
                 return allowance.cost_of(candidate, type);
               }),
        smallest_(draft_with(0).output) {}

  std::uint64_t least_bytes() const { return allowance_.used_by(smallest_); }

  Error refusal() const {
    std::string text = fmt::format("{} cannot be met: the smallest possible size is {}",
                                   allowance_.option(), allowance_.describe(least_bytes()));
    if (const std::optional<MemoryEstimate>& memory = smallest_.memory) {
      text +=
          fmt::format(", of which the weights take {} and the cache, by `ctx` and `cache_type`, {}",
                      format_size(memory->weight_bytes), format_size(memory->cache_bytes));
    }
    return {ErrorCode::kRefused, text + menus_.advice()};
  }

  /// The budget holds least_bytes().
  Draft best() const {
    // Larger tensors may need more shards, and so more headers, than the smallest ones did.
    const std::uint64_t most = allowance_.bytes();
    std::uint64_t spare = most - least_bytes();
    Draft draft = draft_with(spare);
    while (allowance_.used_by(draft.output) > most) {
      spare -= std::min(spare, allowance_.used_by(draft.output) - most);
      draft = draft_with(spare);
    }
    if (const std::uint64_t used = allowance_.used_by(draft.output); used < most - most / 100) {
      draft.remarks.push_back({fmt::format(
          "the model has only {}, since {}", allowance_.describe(used),
          spare >= menus_.most_spare_bytes() ? "no larger type that it may have would lose less"
                                             : "no tensor's next type fits in the rest")});
    }
    if (!menus_.unfit().empty()) {
      draft.remarks.push_back(
          {"no type of `allow_types` fits the rows of these, so they are F16: ", menus_.unfit()});
    }
    return draft;
  }

 private:
  static std::vector<Candidate> with_tied_choice(std::vector<Candidate> candidates,
                                                 const TypeOptions& options) {
    choose_for_tied_embedding(candidates, options);
    return candidates;
  }

  Draft draft_with(std::uint64_t spare_bytes) const {
    return make_(form_, menus_.choose(candidates_, spare_bytes, allowance_.option()));
  }

  const Allowance& allowance_;
  const ModelForm& form_;
  const DraftMaker& make_;
  std::vector<Candidate> candidates_;
  TypeMenus menus_;
  Output smallest_;
};

void require_of_budget(bool holds, const char* fault) {
  if (!holds) throw Error(ErrorCode::kInvalidArgument, fault);
}

void check_budget(const Budget& budget) {
  const double bits = budget.bits_per_weight;
  const bool is_memory = budget.memory_bytes > 0;
  require_of_budget(
      (budget.bytes > 0 ? 1 : 0) + (bits != 0 ? 1 : 0) + (is_memory ? 1 : 0) <= 1,
      "`target_size`, `target_bpw` and `target_memory` cannot be combined in one model");
  require_of_budget(
      is_memory || (budget.context.ctx == 0 && budget.context.cache_type == DType::F16),
      "`ctx` and `cache_type` need `target_memory`");
  require_of_budget(budget.bytes > 0 || is_memory || (bits > 0 && std::isfinite(bits)),
                    "a size target must be above zero");
  require_of_budget(!is_memory || budget.context.ctx > 0,
                    "`target_memory` needs `ctx`, the tokens of context to leave room for");
}

}  // namespace

void check_budgets(std::span<const Target> targets, const TypeOptions& options) {
  std::size_t budgets = 0;
  for (const Target& target : targets) {
    if (!target.budget) continue;
    ++budgets;
    check_budget(*target.budget);
    require_of_budget(target.preset == nullptr,
                      "a size target takes the place of a preset; give only one");
  }
  require_of_budget(budgets > 0 || options.allow_types.empty(),
                    "`allow_types` needs `target_size`, `target_bpw` or `target_memory`");
  require_of_budget(budgets > 0 || !options.pad_ffn,
                    "`pad_ffn` needs `target_size`, `target_bpw` or `target_memory`");
  require_of_budget(budgets == 0 || budgets < targets.size() || !options.pure,
                    "`pure` needs a preset; with a size target, use `allow_types`");
}

FittedModel fit_into(const Budget& budget, const BudgetContext& context, const DraftMaker& make) {
  const Allowance allowance(budget, context.forms.front(), context.alignment);
  std::optional<FittedModel> best;
  double least_loss = 0;
  std::map<std::uint64_t, Error> refusals;
  for (const ModelForm& form : context.forms) {
    const FormFitter fitter(allowance, form, context, make);
    if (fitter.least_bytes() > allowance.bytes()) {
      refusals.emplace(fitter.least_bytes(), fitter.refusal());
      continue;
    }
    Draft draft = fitter.best();
    const double loss =
        context.forms.size() > 1 ? context.losses.total(draft.output, form.candidates) : 0;
    if (best && loss >= least_loss) continue;
    best = {std::move(draft), &form};
    least_loss = loss;
  }
  if (!best) throw Error(refusals.begin()->second);
  return *std::move(best);
}

const Preset* nearest_preset(const std::vector<PlannedTensor>& tensors) {
  std::map<DType, std::uint64_t> weights;
  for (const PlannedTensor& tensor : tensors) weights[tensor.type] += tensor.shape().elements();
  if (weights.empty()) return nullptr;
  const DType most =
      std::ranges::max_element(weights, {}, [](const auto& entry) { return entry.second; })->first;
  const Preset* namesake = find_preset(type_name(most));
  if (namesake != nullptr && namesake->base == most) return namesake;
  const auto other = std::ranges::find(presets(), most, &Preset::base);
  return other != presets().end() ? &*other : nullptr;
}

}  // namespace quantmill
