#include "quantize/types/candidates.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include "importance/output_importance.h"
#include "model/architectures.h"
#include "model/diffusion.h"
#include "model/kept.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

/// The share of a model's weights that is too small to matter for its size.
constexpr double kNegligibleShare = 0.01;

void keep(Candidate& candidate, const Kept& kept) {
  candidate.is_weights = kept.what.empty();
  candidate.is_spared = kept.is_matrix;
  candidate.tensor.reason = candidate.is_weights ? "kept" : fmt::format("kept: {}", kept.what);
}

Kept kept_kind_of(const PlannedTensor& tensor, const ModelTraits& model) {
  if (!holds_real_numbers(tensor.type)) return {"integers"};
  const Kept kept = kept_kind(model.architecture, tensor.name, tensor.shape());
  if (!kept.what.empty() || !model.diffusion) return kept;
  const std::string_view what =
      why_diffusion_keeps(model.architecture, tensor.name, tensor.shape());
  return {what, !what.empty()};
}

/// Keeps the smallest kinds of matrices that have no role. Any might be an element-wise operand.
void keep_small_unknown_matrices(std::vector<Candidate>& candidates) {
  struct Kind {
    double weights = 0;
    std::vector<Candidate*> members;
  };
  std::map<std::string, Kind> by_name;
  double allowance = 0;
  for (Candidate& candidate : candidates) {
    const auto weights = static_cast<double>(candidate.traits.shape.elements());
    allowance += kNegligibleShare * weights;
    if (!candidate.is_weights || candidate.traits.role != Role::kOther) continue;
    std::string name = candidate.tensor.name;
    std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    Kind& kind = by_name[name];
    kind.weights += weights;
    kind.members.push_back(&candidate);
  }
  std::multimap<double, const Kind*> by_size;
  for (const auto& [name, kind] : by_name) by_size.emplace(kind.weights, &kind);
  for (const auto& [weights, kind] : by_size) {
    allowance -= weights;
    if (allowance < 0) return;
    for (Candidate* member : kind->members) keep(*member, {"small, and of no known role", true});
  }
}

void count_roles(std::vector<Candidate>& candidates) {
  std::map<Role, std::int64_t> totals;
  std::map<Role, std::int64_t> earlier;
  for (const Candidate& candidate : candidates) ++totals[candidate.traits.role];
  for (Candidate& candidate : candidates) {
    const Role role = candidate.traits.role;
    const std::string& name = candidate.tensor.name;
    candidate.place = {contains(name, "_exps.") || contains(name, "_chexps."),
                       candidate.is_weights ? earlier[role]++ : 0, totals[role]};
    if (candidate.traits.is_embedding && totals[Role::kOutput] == 0) {
      candidate.traits.role = Role::kOutput;
    }
  }
}

}  // namespace

bool can_hold_weights(DType type) {
  return type_info(type).kind == TypeKind::kWeights || type == DType::F32 || type == DType::F16 ||
         type == DType::BF16 || type == DType::F8_E4M3;
}

bool holds_real_numbers(DType type) {
  return type_info(type).kind == TypeKind::kFloat || is_quantized(type);
}

bool has_unknown_architecture(const ModelTraits& model) {
  return !is_known_architecture(model.architecture) &&
         !is_diffusion_architecture(model.architecture);
}

std::vector<Candidate> candidates_of(std::vector<PlannedTensor> tensors, const Source& source,
                                     const ModelTraits& model, const ImportanceIndex& importance) {
  std::vector<Candidate> candidates;
  candidates.reserve(tensors.size());
  for (PlannedTensor& each : tensors) {
    Candidate& candidate = candidates.emplace_back(Candidate{std::move(each)});
    const PlannedTensor& tensor = candidate.tensor;
    const Role role = role_of(tensor.name);
    candidate.traits = {role, role == Role::kEmbedding, tensor.shape(), layer_of(tensor.name)};
    keep(candidate, kept_kind_of(tensor, model));
    candidate.needs_eight_bits = needs_eight_bits(model.architecture, tensor.name);
    candidate.importance = importance.find(tensor.source.name, tensor.shape());
  }
  // What is in no layer, then layer by layer, and by name within each.
  std::ranges::sort(candidates, {}, [](const Candidate& candidate) {
    return std::pair(candidate.traits.layer, std::string_view(candidate.tensor.name));
  });
  if (has_unknown_architecture(model)) keep_small_unknown_matrices(candidates);
  count_roles(candidates);
  for (Candidate& candidate : candidates) {
    const TensorTraits& traits = candidate.traits;
    if (traits.role == Role::kOutput && traits.shape.rank() == 2 &&
        !candidate.tensor.name.starts_with("per_layer")) {
      candidate.guessed_importance =
          importance_from_output_norm(source.tensors, traits.shape.row_length());
    }
  }
  return candidates;
}

}  // namespace quantmill
