// Choosing types for a budget: what each tensor may become, and the choice among that.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "budget/allocation.h"
#include "quantize/sizing/expected_losses.h"
#include "quantize/types/candidates.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {

/// That of the options, or else the best that the model's importance allows.
std::shared_ptr<const LossModel> loss_model_for(std::span<const Candidate> candidates,
                                                const ModelTraits& traits,
                                                const QuantizeOptions& options);

/// The types that each matrix of weights without a choice may have, and the damage of each.
class TypeMenus {
 public:
  /// What a tensor takes of a budget in a type.
  using Cost = std::function<std::uint64_t(const Candidate&, DType)>;

  TypeMenus(std::span<const Candidate> candidates, const ModelTraits& model,
            const QuantizeOptions& options, ExpectedLosses& losses, const Cost& cost);

  /// The same candidates with the types that do the least damage in `spare_bytes` more than the
  /// smallest types take. `option` starts each reason.
  std::vector<Candidate> choose(std::vector<Candidate> candidates, std::uint64_t spare_bytes,
                                std::string_view option) const;

  /// From how many spare bytes on nothing changes.
  std::uint64_t most_spare_bytes() const noexcept;

  /// What the user could change for a smaller model, as the end of a message. It may be empty.
  const std::string& advice() const noexcept { return advice_; }

  /// The matrices that are F16 because no allowed type fits their rows.
  const std::vector<std::string>& unfit() const noexcept { return unfit_; }

 private:
  std::vector<std::size_t> places_;  ///< Among the candidates.
  std::vector<Menu> menus_;
  std::string advice_;
  std::vector<std::string> unfit_;
};

}  // namespace quantmill
