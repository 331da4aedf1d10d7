#include "quantize/types/candidates.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>

#include <functional>
#include "importance/output_importance.h"
#include "model/architectures.h"
#include "model/diffusion.h"
#include "model/kept.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

/// The share of a model's weights that is too small to matter for its size.
constexpr double kNegligibleShare = 0.01;
/// The share that adds under 1% to a model of 2 bits if it gets 8.
constexpr double kCheapShare = 0.003;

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

/// The matrices of the smallest kinds that `may_be` lets through, as many as have `share` of the
/// model's weights. A kind is a name in any layer.
template <class Predicate>
std::vector<Candidate*> smallest_matrices(std::vector<Candidate>& candidates, double share,
                                          const Predicate& may_be) {
  struct Kind {
    double weights = 0;
    std::vector<Candidate*> members;
  };
  std::map<std::string, Kind> by_name;
  double allowance = 0;
  for (Candidate& candidate : candidates) {
    const auto weights = static_cast<double>(candidate.traits.shape.elements());
    allowance += share * weights;
    if (!candidate.is_weights || !may_be(candidate.traits)) continue;
    std::string name = candidate.tensor.name;
    std::erase_if(name, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    Kind& kind = by_name[name];
    kind.weights += weights;
    kind.members.push_back(&candidate);
  }
  std::multimap<double, const Kind*> by_size;
  for (const auto& [name, kind] : by_name) by_size.emplace(kind.weights, &kind);
  std::vector<Candidate*> smallest;
  for (const auto& [weights, kind] : by_size) {
    allowance -= weights;
    if (allowance < 0) break;
    smallest.insert(smallest.end(), kind->members.begin(), kind->members.end());
  }
  return smallest;
}

void mark_small_matrices(std::vector<Candidate>& candidates, const ModelTraits& model) {
  if (has_unknown_architecture(model)) {
    // Any of these might be an element-wise operand.
    const auto has_no_role = [](const TensorTraits& traits) {
      return !is_preset_role(traits.role);
    };
    for (Candidate* small : smallest_matrices(candidates, kNegligibleShare, has_no_role)) {
      keep(*small, {"small, and of no known role", true});
    }
  }
  for (Candidate* small :
       smallest_matrices(candidates, kCheapShare, std::mem_fn(&TensorTraits::is_in_layers))) {
    small->is_cheap = true;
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
  mark_small_matrices(candidates, model);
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
