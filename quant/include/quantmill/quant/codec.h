// Decoding and encoding of values in the caller's buffers, on the calling thread.
//
// These calls allocate nothing, need no alignment, are safe on untrusted bytes, and give the same
// bits on every instruction set and in every floating-point mode. They take all of GGUF's types
// and the other plain ones, and throw kSizeMismatch or kBadShape if the buffers do not fit.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "quantmill/quant/feedback.h"
#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// How long encoders search for scales.
enum class Effort : std::uint8_t { kFast, kNormal, kBest };

/// "fast", "normal" or "best".
std::string_view effort_name(Effort effort) noexcept;
/// The effort with this name, in any letter case.
std::optional<Effort> effort_from_name(std::string_view name) noexcept;

struct EncodeOptions {
  /// How much an error counts in each column, or empty for all alike. Values are finite and not
  /// negative; only their ratios matter, and zero means "not known".
  std::span<const float> importance = {};
  Effort effort = Effort::kNormal;
  /// For types that take feedback, it replaces the importance. The call then allocates 128 bytes
  /// for each column of a panel, and a packed carry unless it is given one.
  const Feedback* feedback = nullptr;
};

/// Decodes whole blocks into `values`.
void decode(DType type, std::span<const std::byte> blocks, std::span<float> values);

/// Encodes whole rows of `row_length` values. A row's bytes do not depend on the other rows, so
/// callers may divide rows among threads as they like; multiples of 16 rows run fastest.
/// Throws kNotFinite for NaN or infinity, and kValueTooLarge for a value that the type cannot hold;
/// `blocks` then holds nothing of use.
void encode(DType type, std::span<const float> values, std::size_t row_length,
            std::span<std::byte> blocks, const EncodeOptions& options = {});

/// Whether every stored float and scale is finite. It is faster than decoding.
bool all_finite(DType type, std::span<const std::byte> blocks);

}  // namespace quantmill
