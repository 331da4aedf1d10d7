#include "transcoder.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>

#include "packed_carry.h"
#include "quantmill/tensor/cast.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/shape.h"

namespace quantmill {
namespace {

const std::uint8_t* raw(const std::byte* bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes);
}

}  // namespace

Bytes ensure_packed(Feedback& feedback, std::size_t row_length) {
  if (!feedback.packed_carry.empty()) return {};
  Bytes packed = pack_carry(DType::F32, std::as_bytes(feedback.carry), row_length, feedback.width);
  feedback.packed_carry = packed.span();
  return packed;
}

Transcoder::Transcoder(DType type) : info_(&type_info(type)) {
  if (info_->kind == TypeKind::kOpaque) {
    throw Error(ErrorCode::kUnknownType,
                fmt::format("{} values can be copied, but not converted", info_->name));
  }
  if (is_gguf_type(type)) codec_ = active_kernels().codecs[info_ - kAllTypes.data()];
}

void Transcoder::check_size(std::size_t count, std::size_t bytes) const {
  if (count % info_->block_values == 0 && bytes_of(count) == bytes) return;
  throw Error(ErrorCode::kSizeMismatch,
              fmt::format("{} values of {} take {} bytes, not {}", count, info_->name,
                          byte_size(info_->type, count), bytes));
}

void Transcoder::check_rows(std::size_t row_length, const EncodeOptions& options) const {
  byte_size(info_->type, row_length);
  if (uses_feedback(options)) options.feedback->check(row_length);
  if (options.importance.empty()) return;
  if (options.importance.size() != row_length) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("the importance has {} values, but a row has {}",
                            options.importance.size(), row_length));
  }
  int unusable = 0;
#pragma omp simd reduction(| : unusable)
  for (std::size_t i = 0; i < row_length; ++i) {
    const auto pattern = std::bit_cast<std::uint32_t>(options.importance[i]);
    unusable |= static_cast<int>(pattern >= 0x7F800000) & static_cast<int>(pattern != 0x80000000);
  }
  if (unusable != 0) {
    throw Error(ErrorCode::kInvalidArgument, "an importance is negative, infinite or NaN");
  }
}

void Transcoder::decode(const std::byte* blocks, std::span<float> values) const {
  if (codec_ != nullptr) {
    codec_->decode(raw(blocks), values.size() / info_->block_values, values.data());
  } else {
    cast(info_->type, {blocks, bytes_of(values.size())}, DType::F32,
         std::as_writable_bytes(values));
  }
}

void Transcoder::encode(std::span<const float> values, std::size_t column, std::size_t row_length,
                        std::byte* blocks, const EncodeOptions& options) const {
  if (codec_ == nullptr) {
    const std::span target(blocks, bytes_of(values.size()));
    cast(DType::F32, std::as_bytes(values), info_->type, target);
    if (!Transcoder(DType::F32).all_finite(std::as_bytes(values)) || !all_finite(target)) {
      refuse(values);
    }
    return;
  }
  const std::size_t block = info_->block_values;
  const EncodeJob job = {
      .values = values.data(),
      .blocks = reinterpret_cast<std::uint8_t*>(blocks),
      .count = values.size() / block,
      .importance = options.importance.empty() ? nullptr : options.importance.data(),
      .row_blocks = row_length / block,
      .first_block = column / block,
      .effort = &kEfforts[static_cast<std::size_t>(options.effort)],
  };
  if (!codec_->encode(job)) refuse(values);
}

void Transcoder::encode_with_feedback(const Transcoder& from, const std::byte* source,
                                      std::size_t rows, std::size_t row_length, std::byte* blocks,
                                      const EncodeOptions& options) const {
  constexpr std::size_t kRows = kFeedbackRows;
  Feedback feedback = *options.feedback;
  const Bytes packed = ensure_packed(feedback, row_length);
  struct alignas(64) Column {
    float rows[kRows];
  };
  static_assert(sizeof(Column) == kFeedbackScratchPerColumn);
  const std::size_t widest = std::min(feedback.width, row_length);
  const auto scratch = std::make_unique_for_overwrite<Column[]>(2 * widest);
  float* const values = reinterpret_cast<float*>(scratch.get());
  // Panels are the outer loop, since their factors are more to keep in cache than the rows.
  for (std::size_t column = 0; column < row_length; column += feedback.width) {
    const std::size_t columns = std::min(feedback.width, row_length - column);
    for (std::size_t row = 0; row < rows; row += kRows) {
      const std::size_t count = std::min(kRows, rows - row);
      for (std::size_t k = 0; k < count; ++k) {
        from.decode(source + from.bytes_of((row + k) * row_length + column),
                    {values + k * columns, columns});
      }
      const FeedbackJob job = {
          .values = values,
          .blocks = reinterpret_cast<std::uint8_t*>(blocks + bytes_of(row * row_length + column)),
          .row_bytes = bytes_of(row_length),
          .rows = count,
          .columns = static_cast<int>(columns),
          .order = &feedback.order[column / Feedback::kGroup],
          .pivots = &feedback.pivots[column],
          .joint_pivots = &feedback.joint_pivots[column],
          .packed_carry =
              raw(&feedback.packed_carry[packed_carry::column_at(column, feedback.width)]),
          .scratch = &scratch[widest],
          .effort = &kEfforts[static_cast<std::size_t>(options.effort)],
      };
      if (!codec_->encode_with_feedback(job)) refuse({values, count * columns});
    }
  }
}

bool Transcoder::all_finite(std::span<const std::byte> blocks) const {
  const std::size_t count = blocks.size() / info_->block_bytes;
  if (codec_ != nullptr) return codec_->all_finite(raw(blocks.data()), count);
  if (info_->kind == TypeKind::kInteger) return true;
  // Every other type widens to F64 exactly, and a complex number is two floats.
  DType type = info_->type;
  if (type == DType::Complex128) type = DType::F64;
  if (type == DType::Complex64) type = DType::F32;
  const std::size_t width = block_bytes(type);
  double wide[512];
  for (std::size_t at = 0; at < blocks.size(); at += sizeof wide / 8 * width) {
    const std::span part(wide, std::min(std::size(wide), (blocks.size() - at) / width));
    cast(type, blocks.subspan(at, part.size() * width), DType::F64, std::as_writable_bytes(part));
    if (!std::ranges::all_of(part, [](double x) { return std::isfinite(x); })) return false;
  }
  return true;
}

void Transcoder::refuse(std::span<const float> values) const {
  float peak = 0;
  for (const float value : values) {
    if (std::isnan(value)) throw Error(ErrorCode::kNotFinite, "a value is NaN");
    if (std::isinf(value)) throw Error(ErrorCode::kNotFinite, "a value is infinite");
    if (std::abs(value) > std::abs(peak)) peak = value;
  }
  std::string message = fmt::format("the value {} is too large for {}", peak, info_->name);
  if (codec_ != nullptr && std::abs(peak) > codec_->largest) {
    message += fmt::format(", whose limit is {:g}", codec_->largest);
  }
  throw Error(ErrorCode::kValueTooLarge, message);
}

}  // namespace quantmill
