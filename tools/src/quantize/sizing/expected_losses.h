// What each matrix is expected to lose, worked out once for all models of a plan.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "quantize/types/candidates.h"
#include "quantmill/tools/quantize.h"

namespace quantmill {

WeightMatrix weight_matrix(const Candidate& candidate);

/// Many threads may call it.
class ExpectedLosses {
 public:
  ExpectedLosses(std::shared_ptr<const LossModel> model, const QuantizeOptions& options)
      : model_(std::move(model)), effort_(options.effort), threads_(options.threads) {}

  /// As LossModel::losses(), which it asks only about types that are new for this matrix.
  std::vector<std::optional<double>> of(const Candidate& candidate, std::span<const DType> types);

  /// The loss of a whole model that was made of these candidates.
  double total(const Output& output, std::span<const Candidate> candidates);

  /// Gives that model's tensors their `weighted_error` and `loss_share`.
  void measure(Output& output, std::span<const Candidate> candidates);

 private:
  /// A name and a length of rows, which padding changes.
  using Key = std::pair<std::string, std::uint64_t>;
  struct Figure {
    DType type;
    std::optional<double> value;
  };
  using Known = std::map<Key, std::vector<Figure>>;

  std::vector<std::optional<double>> of_each(const Output& output,
                                             std::span<const Candidate> candidates);
  std::optional<double> error_of(const PlannedTensor& tensor);

  std::shared_ptr<const LossModel> model_;
  Effort effort_;
  int threads_;
  std::mutex mutex_;
  Known losses_;
  Known errors_;
};

}  // namespace quantmill
