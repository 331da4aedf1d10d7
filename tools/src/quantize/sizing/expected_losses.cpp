#include "quantize/sizing/expected_losses.h"

#include <algorithm>
#include <cmath>
#include <string_view>

#include "budget/sampled_error.h"
#include "quantize/types/settle_types.h"
#include "quantmill/quant/parallel.h"

namespace quantmill {
namespace {

/// The run refuses NaN and infinity, with their place. Asking for figures must not change that.
template <class Measure>
std::optional<double> unless_not_finite(const Measure& measure) {
  try {
    const std::optional<double> figure = measure();
    return figure && std::isfinite(*figure) ? figure : std::nullopt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kNotFinite) throw;
    return std::nullopt;
  }
}

double sum_of_known(std::span<const std::optional<double>> losses) {
  double sum = 0;
  for (const std::optional<double>& loss : losses) sum += loss.value_or(0);
  return sum;
}

}  // namespace

WeightMatrix weight_matrix(const Candidate& candidate) {
  const PlannedTensor& tensor = candidate.tensor;
  return {tensor.name, candidate.traits,
          candidate.own_rows ? candidate.own_rows : tensor.source.values, tensor.type,
          importance_for(candidate)};
}

std::vector<std::optional<double>> ExpectedLosses::of(const Candidate& candidate,
                                                      std::span<const DType> types) {
  std::unique_lock lock(mutex_);
  std::vector<Figure>& known =
      losses_[{candidate.tensor.name, candidate.tensor.shape().row_length()}];
  const auto find = [&](DType type) { return std::ranges::find(known, type, &Figure::type); };
  std::vector<DType> fresh;
  for (const DType type : types) {
    if (find(type) == known.end()) fresh.push_back(type);
  }
  if (!fresh.empty()) {
    lock.unlock();
    const std::vector<std::optional<double>> found =
        model_->losses(weight_matrix(candidate), fresh);
    lock.lock();
    known.reserve(known.size() + fresh.size());
    for (std::size_t i = 0; i < fresh.size(); ++i) known.push_back({fresh[i], found.at(i)});
  }
  std::vector<std::optional<double>> losses;
  losses.reserve(types.size());
  for (const DType type : types) losses.push_back(find(type)->value);
  return losses;
}

std::vector<std::optional<double>> ExpectedLosses::of_each(const Output& output,
                                                           std::span<const Candidate> candidates) {
  std::map<std::string_view, const Candidate*> weights;
  for (const Candidate& candidate : candidates) {
    if (candidate.is_weights) weights.emplace(candidate.tensor.name, &candidate);
  }
  std::vector<std::optional<double>> losses(output.tensors.size(), 0.0);
  parallel_for(losses.size(), threads_, [&](std::size_t i) {
    const PlannedTensor& tensor = output.tensors[i];
    const auto found = weights.find(tensor.name);
    if (found == weights.end() || tensor.is_copy() || tensor.shape().elements() == 0) return;
    losses[i] = unless_not_finite([&] { return of(*found->second, {&tensor.type, 1}).front(); });
  });
  return losses;
}

double ExpectedLosses::total(const Output& output, std::span<const Candidate> candidates) {
  return sum_of_known(of_each(output, candidates));
}

std::optional<double> ExpectedLosses::error_of(const PlannedTensor& tensor) {
  if (tensor.is_copy()) return 0.0;
  std::unique_lock lock(mutex_);
  std::vector<Figure>& known = errors_[{tensor.name, tensor.shape().row_length()}];
  const auto found = std::ranges::find(known, tensor.type, &Figure::type);
  if (found != known.end()) return found->value;
  lock.unlock();
  const auto error = unless_not_finite([&] { return sampled_error(tensor, effort_); });
  lock.lock();
  known.push_back({tensor.type, error});
  return error;
}

void ExpectedLosses::measure(Output& output, std::span<const Candidate> candidates) {
  const std::vector<std::optional<double>> losses = of_each(output, candidates);
  const double whole = sum_of_known(losses);
  parallel_for(losses.size(), threads_, [&](std::size_t i) {
    PlannedTensor& tensor = output.tensors[i];
    tensor.weighted_error = error_of(tensor);
    if (const std::optional<double>& loss = losses[i])
      tensor.loss_share = whole > 0 ? *loss / whole : 0;
  });
}

}  // namespace quantmill
