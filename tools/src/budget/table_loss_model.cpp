#include "budget/table_loss_model.h"

#include <algorithm>
#include <cmath>

#include "budget/rounding_trial.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

/// The divergence for each unit of squared relative error in all matrices of a role. These are
/// rounded from the geometric mean of what calibration measures in SmolLM2-135M and in Granite 3.1
/// 1B-A400M. The sum for the layers is about kAllLayers.
constexpr double whole_role_factor(Role role) {
  switch (role) {
    case Role::kDown:
    case Role::kUp:
      return 2.6;
    case Role::kGate:
    case Role::kValue:
      return 1.4;
    case Role::kAttentionOutput:
      return 1.3;
    case Role::kKey:
    case Role::kQuery:
      return 0.22;
    // In hybrids these two are reported to carry about a fifth of the loss.
    case Role::kStateSpace:
      return 1.45;
    case Role::kAttentionGate:
      return 0.65;
    default:
      return 0;
  }
}
constexpr double kAllLayers = 10;
constexpr double kEmbeddingFactor = 0.6;
/// Errors in a prediction layer only make fewer of its drafts pass.
constexpr double kPredictionLayerFactor = 0.25;

/// A matrix's part among those of its role. Shared experts lose about half of what all routed ones
/// do. State-space matrices differ widely in size, and one four times as large matters twice as
/// much.
double share_in_role(const WeightMatrix& matrix) {
  if (matrix.traits.role == Role::kStateSpace)
    return std::sqrt(static_cast<double>(matrix.traits.shape.elements()));
  return contains(matrix.name, "_shexp") ? 0.5 : 1;
}

bool is_fused_gate_and_up(const WeightMatrix& matrix) {
  return contains(matrix.name, "ffn_gate_up");
}

/// Noise of variance v on the logits would add v·(1 − Σp²)/2, or 0.4·v on prose. GPT-2 shows about
/// half of that.
constexpr double kLogitNoiseFactor = 0.2;
/// The variance of the logits. One outside this range is not believed.
constexpr double kLeastLogitVariance = 2;
constexpr double kUsualLogitVariance = 8;
constexpr double kMostLogitVariance = 40;

/// Whether a tensor of unknown role has a row for each token, and so may be the output.
bool looks_like_vocabulary(const TensorTraits& tensor) {
  return tensor.role == Role::kOther && !tensor.layer && tensor.shape.rank() == 2 &&
         tensor.shape.rows() >= 30'000 && tensor.shape.rows() > 4 * tensor.shape.row_length();
}

/// The embedding for each layer has the output's role in a tied model, but never serves as one.
bool is_only_looked_up(const WeightMatrix& matrix) {
  return matrix.traits.role == Role::kEmbedding ||
         (matrix.traits.is_embedding && matrix.name.starts_with("per_layer"));
}

bool is_at_either_end(const TensorTraits& tensor) {
  return tensor.role == Role::kOutput || tensor.role == Role::kEmbedding ||
         looks_like_vocabulary(tensor);
}

/// A squared relative error that falls fourfold with each bit, as that of most weights does.
double nominal_error(DType type) {
  const double doubled = 2 * bits_per_value(type);
  const double whole = std::floor(doubled);
  return std::ldexp(2 - (doubled - whole), -static_cast<int>(whole));
}

}  // namespace

// A fitted scale also shrinks the weights, by about their squared relative error. Unlike noise,
// that adds up in step through the layers.
double coarseness_factor(DType type) { return 1 + 16 * nominal_error(type); }

// The best effort takes several times as long, and ranks the types as the normal one does.
TableLossModel::TableLossModel(std::span<const WeightMatrix> model, Effort effort,
                               double logit_gain)
    : effort_(std::min(effort, Effort::kNormal)), logit_gain_(logit_gain) {
  for (const WeightMatrix& matrix : model) {
    if (contains(matrix.name, ".nextn.")) prediction_layers_.insert(matrix.traits.layer);
  }
  for (const WeightMatrix& matrix : model) {
    const TensorTraits& tensor = matrix.traits;
    if (is_at_either_end(tensor)) continue;
    const auto count_in = [&](Role role) {
      roles_[role].shares += share_in_role(matrix);
      roles_[role].layers.insert(tensor.layer);
    };
    count_in(tensor.role);
    if (is_fused_gate_and_up(matrix)) count_in(Role::kUp);
    matrices_ += 1;
    weights_ += static_cast<double>(tensor.shape.elements());
    if (tensor.layer && !prediction_layers_.contains(tensor.layer)) {
      layers_ = std::max(layers_, *tensor.layer + 1.0);
    }
  }
}

std::vector<std::optional<double>> TableLossModel::losses(const WeightMatrix& matrix,
                                                          std::span<const DType> types) const {
  const RoundingTrial trial(*matrix.values, matrix.importance);
  // Rows of zeros say nothing of the other rows.
  const bool is_blank = trial.squared_signal() == 0;
  double signal = is_blank ? 1 : trial.squared_signal();
  // Queries can outgrow the keys and values that they are fused with a hundredfold, as in Pythia's
  // last layers. Their errors are then no cheaper for being small beside them.
  if (is_fused_attention(matrix.traits) && trial.median_squared_signal() > 0)
    signal = std::sqrt(signal * trial.median_squared_signal());
  const bool is_multiplied = !is_only_looked_up(matrix);
  std::vector<std::optional<double>> losses;
  for (const DType type : types) {
    std::optional<double> loss = 0.0;
    if (type != matrix.own_type) {
      loss = is_blank ? nominal_error(type) : trial.squared_error(type, effort_);
      if (loss && is_multiplied) *loss += trial.squared_input_error(type);
      if (loss) loss = coarseness_factor(type) * factor_of(matrix, signal) * *loss / signal;
    }
    losses.push_back(loss);
  }
  return losses;
}

double TableLossModel::factor_of(const WeightMatrix& matrix, double squared_signal) const {
  const TensorTraits& tensor = matrix.traits;
  if (is_only_looked_up(matrix)) return kEmbeddingFactor;
  if (is_at_either_end(tensor)) {
    const double variance = matrix.importance != nullptr
                                ? std::clamp(squared_signal * logit_gain_ * logit_gain_,
                                             kLeastLogitVariance, kMostLogitVariance)
                                : kUsualLogitVariance;
    return kLogitNoiseFactor * variance + (tensor.is_embedding ? kEmbeddingFactor : 0);
  }
  const double depth =
      prediction_layers_.contains(tensor.layer) ? kPredictionLayerFactor : depth_factor(tensor);
  if (tensor.role != Role::kOther) return role_factor(matrix) * depth;
  // Among the known roles, a matrix four times as large matters about twice as much.
  const double size = static_cast<double>(tensor.shape.elements()) / (weights_ / matrices_);
  return kAllLayers / matrices_ * std::sqrt(size) * depth;
}

bool TableLossModel::is_fused_attention(const TensorTraits& tensor) const {
  return tensor.role == Role::kValue && !roles_.contains(Role::kKey);
}

double TableLossModel::role_factor(const WeightMatrix& matrix) const {
  const auto part_of = [&](Role own, Role done) {
    const RoleTotal& total = roles_.at(own);
    // A role that few layers have, as attention in a hybrid, matters more in each, up to a point.
    const double rarity = std::max(1.0, layers_ / 4 / static_cast<double>(total.layers.size()));
    return whole_role_factor(done) * share_in_role(matrix) / total.shares / rarity;
  };
  const Role role = matrix.traits.role;
  const auto if_absent = [&](Role other) {
    return roles_.contains(other) ? 0 : part_of(role, other);
  };
  // A fused matrix does the work of those that the model lacks.
  double factor = part_of(role, role);
  if (is_fused_gate_and_up(matrix)) factor += part_of(Role::kUp, Role::kUp);
  if (role == Role::kUp) factor += if_absent(Role::kGate);
  if (role == Role::kValue) factor += if_absent(Role::kQuery) + if_absent(Role::kKey);
  return factor;
}

/// Attention matters more in early layers. The feed-forward networks matter more toward both ends,
/// and their first matrices most at the last layer.
double TableLossModel::depth_factor(const TensorTraits& tensor) const {
  const Role role = tensor.role;
  if (!tensor.layer || role == Role::kQuery || role == Role::kKey || role == Role::kOther) return 1;
  const double from_middle = (2.0 * *tensor.layer + 1) / layers_ - 1;
  if (is_fused_attention(tensor)) return 1;
  if (role == Role::kValue || role == Role::kAttentionOutput) return 1 - 0.45 * from_middle;
  const double square = from_middle * from_middle;
  const double eighth_power = square * square * square * square;
  const double curve = 0.8 + 0.3 * square + 2 * eighth_power * eighth_power;
  if (role == Role::kUp || role == Role::kGate) return curve * (1 + 0.3 * from_middle);
  // A few rows of some early down matrices hold huge weights, which a sample mostly misses.
  return role == Role::kDown && 4.0 * *tensor.layer < layers_ ? 1.5 * curve : curve;
}

}  // namespace quantmill
