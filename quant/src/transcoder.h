// A type's kernels, ready to be called on runs of values that need not be whole rows.
#pragma once

#include <cstddef>
#include <span>

#include "kernel_set.h"
#include "quantmill/quant/codec.h"

namespace quantmill {

/// How many floats pass through the stack at a time: 16 of the largest blocks, which fills the
/// widest vectors and stays in the first-level cache.
inline constexpr std::size_t kChunkValues = 4096;

/// Gives `feedback` a packed carry if it has none. The result keeps that alive.
[[nodiscard]] Bytes ensure_packed(Feedback& feedback, std::size_t row_length);

/// The caller checks sizes, and holds a StandardFloatMode.
class Transcoder {
 public:
  /// Throws kUnknownType for a type that can only be copied.
  explicit Transcoder(DType type);

  /// Throws kSizeMismatch or kBadShape unless `count` values take `bytes` bytes.
  void check_size(std::size_t count, std::size_t bytes) const;
  /// Throws kBadShape unless rows of this length are whole blocks, and kSizeMismatch or
  /// kInvalidArgument for importance that does not suit them.
  void check_rows(std::size_t row_length, const EncodeOptions& options) const;

  std::size_t bytes_of(std::size_t count) const noexcept {
    return count / info_->block_values * info_->block_bytes;
  }

  void decode(const std::byte* blocks, std::span<float> values) const;
  /// The first value lies in column `column`.
  void encode(std::span<const float> values, std::size_t column, std::size_t row_length,
              std::byte* blocks, const EncodeOptions& options) const;
  bool uses_feedback(const EncodeOptions& options) const noexcept {
    return options.feedback != nullptr && takes_feedback(info_->type);
  }
  /// Encodes whole rows, which `from` decodes from `source`, with the options' feedback.
  void encode_with_feedback(const Transcoder& from, const std::byte* source, std::size_t rows,
                            std::size_t row_length, std::byte* blocks,
                            const EncodeOptions& options) const;
  bool all_finite(std::span<const std::byte> blocks) const;

 private:
  [[noreturn]] void refuse(std::span<const float> values) const;

  const TypeInfo* info_;
  const Codec* codec_ = nullptr;  // Null for the types that tensor's casts convert.
};

}  // namespace quantmill
