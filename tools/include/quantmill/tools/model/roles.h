// What a tensor does in a model, as far as its name and shape tell. Any name is safe.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "quantmill/tensor/shape.h"

namespace quantmill {

/// Experts and shared experts have the roles of the dense tensors, and fused QKV counts as value.
enum class Role : std::uint8_t {
  kOutput,
  kEmbedding,
  kValue,
  kKey,
  kQuery,
  kAttentionOutput,
  kUp,
  kGate,
  kDown,
  kStateSpace,
  kAttentionGate,
  kOther,
};

Role role_of(std::string_view tensor_name) noexcept;

/// "output", "embedding", "value", "key", "query", "attn-out", "up", "gate", "down", "state-space",
/// "attn-gate" or "other".
std::string_view role_name(Role role) noexcept;

/// Whether llama-quantize has this role too. To it, the rest are all "other".
constexpr bool is_preset_role(Role role) noexcept { return role < Role::kStateSpace; }

/// The N of a name that starts with "blk.N.".
std::optional<std::uint32_t> layer_of(std::string_view tensor_name) noexcept;

/// Why quantizing leaves this tensor alone, as in "a norm". Empty for a matrix of weights.
std::string_view why_not_quantized(std::string_view tensor_name, const Shape& shape,
                                   std::string_view architecture = {}) noexcept;

/// What the planners ask of a tensor, worked out once.
struct TensorTraits {
  Role role = Role::kOther;   ///< Output for a tied embedding.
  bool is_embedding = false;  ///< Tied or not.
  Shape shape;
  std::optional<std::uint32_t> layer;

  bool is_tied_embedding() const noexcept { return is_embedding && role == Role::kOutput; }
  bool is_in_layers() const noexcept { return role != Role::kOutput && !is_embedding; }
};

}  // namespace quantmill
