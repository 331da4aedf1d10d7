// What a kernel set offers to the baseline code: plain functions over pointers and counts.
#pragma once

#include <cstddef>
#include <cstdint>

#include "effort.h"
#include "product_job.h"
#include "quantmill/quant/feedback.h"
#include "quantmill/tensor/dtype.h"

namespace quantmill {

/// A run of blocks to encode. It may begin and end inside rows.
struct EncodeJob {
  const float* values;
  std::uint8_t* blocks;
  std::size_t count;        ///< Of blocks.
  const float* importance;  ///< For one row, or null.
  std::size_t row_blocks;
  std::size_t first_block;  ///< The first block's place in its row.
  const EffortRow* effort;
};

/// The most rows of a FeedbackJob.
inline constexpr int kFeedbackRows = 16;
inline constexpr std::size_t kFeedbackScratchPerColumn = 64;

/// One panel of some rows, to encode with error feedback. The pointers are to this panel's part.
struct FeedbackJob {
  const float* values;  ///< The rows' parts, back to back.
  std::uint8_t* blocks;
  std::size_t row_bytes;
  std::size_t rows;
  int columns;
  const std::int32_t* order;
  const float* pivots;
  const float* joint_pivots;
  const std::uint8_t* packed_carry;
  void* scratch;  ///< kFeedbackScratchPerColumn bytes for each column, aligned to 64.
  const EffortRow* effort;
};

struct Codec {
  void (*decode)(const std::uint8_t* blocks, std::size_t count, float* values) noexcept;
  /// False if a value is not finite or is too large.
  bool (*encode)(const EncodeJob& job) noexcept;
  bool (*all_finite)(const std::uint8_t* blocks, std::size_t count) noexcept;
  float largest;  ///< No value of a larger magnitude can be encoded.
  /// Null unless the type takes feedback.
  bool (*encode_with_feedback)(const FeedbackJob& job) noexcept = nullptr;
  /// Null unless the type is one of weights.
  Products products = {};
};

struct KernelSet {
  /// In the order of kGgufTypes, and null for the types that tensor's casts convert.
  const Codec* codecs[kGgufTypes.size()];
  /// Copies floats without bringing the target into the caches. It ends with a fence if asked to.
  void (*stream)(const float* from, std::size_t count, float* to, bool fence) noexcept;
  void (*round_inputs)(const RoundingJob& job) noexcept;
  /// Writes one group of packed_carry.h, given its two strips of R.
  void (*pack_carry_group)(const float* strips, std::size_t group, std::uint8_t* out) noexcept;
};

constexpr bool has_kernels(DType type) {
  using enum DType;
  return is_quantized(type) || type == F32 || type == F16 || type == BF16 || type == F8_E4M3;
}

constexpr bool is_multipliable(DType type) {
  return has_kernels(type) && type_info(type).kind != TypeKind::kActivations;
}

/// The set in use. Throws kUnsupported if QUANTMILL_ISA names one that is not available.
const KernelSet& active_kernels();
/// The same, except that the products of AVX-512 need VNNI, and are those of AVX2 without it.
const KernelSet& active_product_kernels();

}  // namespace quantmill
