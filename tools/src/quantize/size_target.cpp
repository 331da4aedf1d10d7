#include "quantize/size_target.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "quantize/type_menus.h"
#include "quantmill/tools/text/sizes.h"

namespace quantmill {
namespace {

/// A budget in bytes: those of the files, or for bits per weight those of the tensors alone.
class Allowance {
 public:
  Allowance(const Budget& budget, const Output& any_output) : budget_(budget) {
    for (const PlannedTensor& tensor : any_output.tensors) {
      weights_ += static_cast<double>(tensor.shape().elements());
    }
  }

  std::uint64_t bytes() const {
    if (budget_.bytes > 0) return budget_.bytes;
    return static_cast<std::uint64_t>(std::min(budget_.bits_per_weight * weights_ / 8, 0x1p63));
  }

  std::uint64_t used_by(const Output& output) const {
    if (budget_.bytes > 0) return output.byte_size();
    std::uint64_t bytes = 0;
    for (const PlannedTensor& tensor : output.tensors) bytes += tensor.byte_size();
    return bytes;
  }

  /// Bits are rounded up, so that asking for them succeeds.
  std::string describe(std::uint64_t bytes) const {
    if (budget_.bytes > 0) return fmt::format("{} bytes ({})", bytes, format_size(bytes));
    const double bits = 8 * static_cast<double>(bytes) / std::max(weights_, 1.0);
    return fmt::format("{:.3f} bits per weight", (std::floor(bits * 1000) + 1) / 1000);
  }

 private:
  Budget budget_;
  double weights_ = 0;
};

}  // namespace

void check_budget(const Target& target, const TypeOptions& options) {
  const auto require = [](bool holds, const char* fault) {
    if (!holds) throw Error(ErrorCode::kInvalidArgument, fault);
  };
  if (!target.budget) {
    return require(options.allow_types.empty(),
                   "`allow_types` needs `target_size` or `target_bpw`");
  }
  const std::uint64_t bytes = target.budget->bytes;
  const double bits = target.budget->bits_per_weight;
  require(bytes == 0 || bits == 0, "`target_size` and `target_bpw` cannot be combined");
  require(bytes > 0 || (bits > 0 && std::isfinite(bits)), "a size target must be above zero");
  require(target.preset == nullptr, "a size target takes the place of a preset; give only one");
  require(!options.pure, "`pure` needs a preset; with a size target, use `allow_types`");
}

Output output_within(const Budget& budget, std::vector<Candidate> candidates,
                     const ModelTraits& model, const QuantizeOptions& options,
                     std::uint64_t alignment, const OutputMaker& make_output,
                     std::vector<std::string>& warnings) {
  const std::string_view option = budget.bytes > 0 ? "`target_size`" : "`target_bpw`";
  choose_for_tied_embedding(candidates, options.types);
  const TypeMenus menus(candidates, model, options, budget.bytes > 0 ? alignment : 1, warnings);
  std::vector<std::string> own_warnings;
  const auto output_with = [&](std::uint64_t spare_bytes) {
    own_warnings.clear();
    return make_output(menus.choose(candidates, spare_bytes, option), own_warnings);
  };

  Output output = output_with(0);
  const Allowance allowance(budget, output);
  const std::uint64_t least = allowance.used_by(output);
  if (least > allowance.bytes()) {
    throw Error(ErrorCode::kRefused,
                fmt::format("{} cannot be met: the smallest possible size is {}{}", option,
                            allowance.describe(least), menus.advice()));
  }
  // Larger tensors may need more shards, and so more headers, than the smallest ones did.
  std::uint64_t spare = allowance.bytes() - least;
  while (allowance.used_by(output = output_with(spare)) > allowance.bytes()) {
    spare -= std::min(spare, allowance.used_by(output) - allowance.bytes());
  }

  const std::uint64_t used = allowance.used_by(output);
  if (used < allowance.bytes() - allowance.bytes() / 100) {
    warnings.push_back(fmt::format("the model has only {}, since {}", allowance.describe(used),
                                   spare >= menus.most_spare_bytes()
                                       ? "no larger type that it may have would lose less"
                                       : "no tensor's next type fits in the rest"));
  }
  warnings.insert(warnings.end(), own_warnings.begin(), own_warnings.end());
  return output;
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
