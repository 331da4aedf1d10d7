#include "quantize/types/settle_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "importance/output_importance.h"
#include "quantmill/tools/text/sizes.h"
#include "text/name_list.h"

namespace quantmill {
namespace {

/// The share by which fallbacks must change the size to be worth a warning.
constexpr double kNoticeableGrowth = 0.01;

/// The next type to try for rows that are no whole blocks of `type`.
DType fallback_for(DType type) {
  using enum DType;
  switch (type) {
    case Q6_K:
      return Q8_0;
    case Q5_K:
      return Q5_1;
    case Q4_K:
      return Q5_0;
    case Q3_K:
    case Q2_K:
    case Q2_0:
    case Q1_0:
    case TQ2_0:
    case TQ1_0:
      return Q4_0;
    default:
      return block_values(type) > block_values(IQ4_NL) ? IQ4_NL : F16;
  }
}

/// For a type that is too coarse to use without importance, the nearest one that is not.
std::optional<DType> safer_without_importance(DType type, const Preset* preset, bool is_layer) {
  using enum DType;
  if (type == IQ1_S || type == IQ2_XXS || type == IQ2_XS) return Q2_K;
  // llama-imatrix has no entry for an embedding, and mostly none for the output, so for those
  // llama-quantize lets the remaining types pass.
  if (!is_layer) return std::nullopt;
  if (type == IQ1_M || type == IQ2_S) return Q2_K;
  if (type == IQ3_XXS) return IQ3_S;
  if (type == Q2_K && preset != nullptr && preset->name == "Q2_K_S") return Q3_K;
  return std::nullopt;
}

/// The candidate's entry if it can be used, else null.
const Importance* usable_entry(const Candidate& candidate) {
  const Importance* entry = candidate.importance.get();
  const bool fits = entry != nullptr && entry->fits(candidate.tensor.shape());
  return fits && entry->known ? entry : nullptr;
}

class Settlement {
 public:
  explicit Settlement(const SettleContext& context)
      : context_(context), has_imatrix_(context.importance.size() > 0) {}

  void settle(Candidate& candidate) {
    PlannedTensor& tensor = candidate.tensor;
    if (candidate.choice) {
      tensor.type = candidate.choice->type;
      tensor.reason = std::move(candidate.choice->reason);
      fit_rows(tensor);
      if (SourcePtr blocks = exactly_as(tensor.source, tensor.type)) tensor.source.values = blocks;
      if (!tensor.is_copy()) fit_tiny_weights(candidate);
      if (!tensor.is_copy() && is_quantized(tensor.type)) attach_importance(candidate);
      check_requantizing(tensor);
    } else if (candidate.is_weights && is_quantized(tensor.source.stored_type)) {
      // Under COPY, a checkpoint's integers stay that small where GGUF has blocks for them.
      if (SourcePtr blocks = tensor.source.values->repacked(tensor.source.stored_type)) {
        tensor.type = blocks->type();
        tensor.source.values = std::move(blocks);
      }
    }
    bytes_ += static_cast<double>(tensor.byte_size());
  }

  void report(std::vector<Remark>& remarks) const {
    if (std::abs(growth_) > kNoticeableGrowth * (bytes_ - growth_)) {
      remarks.push_back(
          {"fallbacks for rows that do not fill whole blocks make the model ", fallen_back_,
           fmt::format(
               "{} ({:.0f}%) {}", format_size(static_cast<std::uint64_t>(std::abs(growth_))),
               100 * std::abs(growth_) / (bytes_ - growth_), growth_ > 0 ? "larger" : "smaller"),
           context_.preset != nullptr
               ? "; `target_size` or `target_bpw` chooses among the types that fit"
               : ""});
    }
    const auto remark = [&](const char* text, const std::vector<std::string>& tensors) {
      if (!tensors.empty()) remarks.push_back({text, tensors});
    };
    remark("the weights of these are too small for their type, so they get another: ", widened_);
    remark("for lack of an imatrix entry, these get a safer type: ", made_safer_);
    remark("the imatrix has no entry for ", unweighted_);
    remark("calibration never reached some experts, whose columns all count alike: ", unreached_);
  }

 private:
  void fit_rows(PlannedTensor& tensor) {
    const DType chosen = tensor.type;
    const std::uint64_t length = tensor.shape().row_length();
    while (length % block_values(tensor.type) != 0) tensor.type = fallback_for(tensor.type);
    if (tensor.type == chosen) return;
    tensor.reason +=
        fmt::format("; fallback, since {} cannot hold rows of {}", type_name(chosen), length);
    growth_ += (bits_per_value(tensor.type) - bits_per_value(chosen)) / 8 *
               static_cast<double>(tensor.shape().elements());
    fallen_back_.push_back(tensor.name);
  }

  void fit_tiny_weights(Candidate& candidate) {
    using enum DType;
    PlannedTensor& tensor = candidate.tensor;
    if (tensor.type == NVFP4) return;  // It has a check of its own.
    // F8_E4M3 has no scale, and its range ends far sooner.
    const auto tiny =
        tensor.type == F8_E4M3 ? TinyWeights::of(*tensor.source.values, 1) : candidate.tiny;
    if (!tiny || tiny->fit(tensor.type)) return;
    const DType chosen = tensor.type;
    for (const DType type : {Q4_0, Q5_0, Q8_0, F16, BF16, F32}) {
      tensor.type = type;
      if (bits_per_value(type) >= bits_per_value(chosen) &&
          tensor.shape().row_length() % block_values(type) == 0 && tiny->fit(type)) {
        break;
      }
    }
    tensor.reason += fmt::format("; {} would lose weights of at most {:.1e}", type_name(chosen),
                                 tiny->largest());
    widened_.push_back(tensor.name);
  }

  void attach_importance(Candidate& candidate) {
    PlannedTensor& tensor = candidate.tensor;
    if (const Importance* entry = candidate.importance.get();
        entry && tensor.shape().elements() > 0) {
      const std::uint64_t needed = tensor.shape().row_length() * tensor.shape().matrices();
      if (usable_entry(candidate) != nullptr) {
        tensor.importance = candidate.importance;
        return note_unreached_experts(tensor);
      }
      // An embedding's entry may be that of the output which shares its weights.
      if (entry->size() != needed && !candidate.traits.is_embedding) {
        throw Error(
            ErrorCode::kSizeMismatch,
            fmt::format("{}: the entry for \"{}\" has {} weights, but the tensor needs {}; "
                        "was it made for another model?",
                        context_.importance.place(), tensor.source.name, entry->size(), needed));
      }
    }
    do_without_importance(tensor, candidate.traits.is_in_layers());
    if (candidate.guessed_importance && !tensor.is_copy()) {
      tensor.importance = candidate.guessed_importance;
      tensor.reason += fmt::format("; importance from {}", kOutputNorm);
    }
  }

  void do_without_importance(PlannedTensor& tensor, bool is_layer) {
    const std::optional<DType> safer =
        safer_without_importance(tensor.type, context_.preset, is_layer);
    if (!safer) {
      if (has_imatrix_ && is_layer) unweighted_.push_back(tensor.name);
      return;
    }
    if (!has_imatrix_ && is_layer) {
      throw Error(ErrorCode::kRefused,
                  fmt::format("tensor \"{}\" would be {} ({}), which ruins a model without an "
                              "importance matrix; give one with `imatrix`",
                              tensor.name, type_name(tensor.type), tensor.reason));
    }
    tensor.reason +=
        fmt::format("; safer than {}, which needs an imatrix entry", type_name(tensor.type));
    tensor.type = *safer;
    made_safer_.push_back(tensor.name);
  }

  void note_unreached_experts(PlannedTensor& tensor) {
    const Importance& entry = *tensor.importance;
    const std::uint64_t experts = tensor.shape().matrices();
    if (experts == 1) return;
    std::vector<std::string> unreached;
    std::vector<float> sample(std::min<std::uint64_t>(tensor.shape().row_length(), 32));
    for (std::uint64_t expert = 0; expert < experts; ++expert) {
      bool reached = true;
      if (entry.counts.size() == experts) {
        reached = entry.counts[expert] > 0;
      } else {
        // The legacy format has no count for each expert. It gives ones to those that had none.
        entry.read(expert * tensor.shape().row_length(), sample);
        reached = std::ranges::count(sample, 1.0F) != std::ssize(sample);
      }
      if (!reached) unreached.push_back(std::to_string(expert));
    }
    if (unreached.empty()) return;
    tensor.reason += "; calibration never reached expert " + joined(unreached, ", ");
    unreached_.push_back(fmt::format("{} ({} of {})", tensor.name, unreached.size(), experts));
  }

  void check_requantizing(const PlannedTensor& tensor) const {
    const DType from = tensor.source.stored_type;
    if (context_.allow_requantize || tensor.is_copy() || !adds_second_loss(from, tensor.type)) {
      return;
    }
    throw Error(
        ErrorCode::kRefused,
        fmt::format("{} is already {}, and rounding its {:.3g} bits again to {} adds a second "
                    "loss to the first; start from the 16-bit model, or give "
                    "`allow_requantize`",
                    tensor.source.values->place(), type_name(from), bits_per_value(from),
                    type_name(tensor.type)));
  }

  const SettleContext& context_;
  bool has_imatrix_;
  double bytes_ = 0;
  double growth_ = 0;
  std::vector<std::string> fallen_back_;
  std::vector<std::string> widened_;
  std::vector<std::string> made_safer_;
  std::vector<std::string> unweighted_;
  std::vector<std::string> unreached_;
};

}  // namespace

const Importance* importance_for(const Candidate& candidate) {
  const Importance* entry = usable_entry(candidate);
  return entry != nullptr ? entry : candidate.guessed_importance.get();
}

bool lacks_importance_for(const Candidate& candidate, DType type) {
  return usable_entry(candidate) == nullptr &&
         safer_without_importance(type, nullptr, candidate.traits.is_in_layers());
}

SourcePtr exactly_as(const SourceTensor& tensor, DType type) {
  return tensor.values->type() == type ? tensor.values : tensor.values->repacked(type);
}

bool adds_second_loss(DType from, DType to) { return is_quantized(to) && bits_per_value(from) < 8; }

std::vector<PlannedTensor> settle_types(std::vector<Candidate> candidates,
                                        const SettleContext& context,
                                        std::vector<Remark>& remarks) {
  Settlement settlement(context);
  std::vector<PlannedTensor> tensors;
  tensors.reserve(candidates.size());
  for (Candidate& candidate : candidates) {
    settlement.settle(candidate);
    tensors.push_back(std::move(candidate.tensor));
  }
  settlement.report(remarks);
  return tensors;
}

}  // namespace quantmill
