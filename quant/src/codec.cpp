#include "quantmill/quant/codec.h"

#include <fmt/core.h>

#include <algorithm>

#include "float_mode.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"
#include "transcoder.h"

namespace quantmill {
namespace {

/// A result this large would only push everything else out of the caches.
constexpr std::size_t kStreamedValues = std::size_t{16} << 20;

/// Decodes through a small buffer, so that the target's cache lines are written but never read.
void decode_streamed(const Transcoder& transcoder, const std::byte* blocks,
                     std::span<float> values) {
  constexpr std::size_t kLine = 16;
  constexpr std::size_t kPart = 256;
  constexpr std::size_t kAheadBytes = 2048;
  const std::size_t part_bytes = transcoder.bytes_of(kPart);
  // Only whole cache lines are fast, so what reaches into the next line waits for the next part.
  const std::size_t lag = reinterpret_cast<std::uintptr_t>(values.data()) / sizeof(float) % kLine;
  const auto stream = active_kernels().stream;
  alignas(64) float buffer[kLine + kPart];
  float* const part = buffer + kLine;
  for (std::size_t at = 0; at < values.size(); at += kPart) {
    const std::size_t count = std::min(kPart, values.size() - at);
    const bool last = at + count == values.size();
    const std::size_t before = at == 0 ? 0 : lag;
    const std::byte* source = blocks + at / kPart * part_bytes;
    for (std::size_t line = 0; line < part_bytes; line += 64) {
      __builtin_prefetch(source + line + kAheadBytes);
    }
    transcoder.decode(source, {part, count});
    stream(part - before, before + count - (last ? 0 : lag), values.data() + at - before, last);
    std::copy_n(part + kPart - kLine, kLine, buffer);
  }
}

}  // namespace

std::string_view effort_name(Effort effort) noexcept {
  return kEfforts[static_cast<std::size_t>(effort)].name;
}

std::optional<Effort> effort_from_name(std::string_view name) noexcept {
  for (std::size_t row = 0; row < std::size(kEfforts); ++row) {
    if (equal_ignoring_case(kEfforts[row].name, name)) return static_cast<Effort>(row);
  }
  return std::nullopt;
}

void decode(DType type, std::span<const std::byte> blocks, std::span<float> values) {
  const Transcoder transcoder(type);
  transcoder.check_size(values.size(), blocks.size());
  const StandardFloatMode mode;
  if (values.size() < kStreamedValues) {
    transcoder.decode(blocks.data(), values);
  } else {
    decode_streamed(transcoder, blocks.data(), values);
  }
}

void encode(DType type, std::span<const float> values, std::size_t row_length,
            std::span<std::byte> blocks, const EncodeOptions& options) {
  const Transcoder transcoder(type);
  transcoder.check_rows(row_length, options);
  transcoder.check_size(values.size(), blocks.size());
  if (values.empty()) return;
  if (row_length == 0 || values.size() % row_length != 0) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("{} values are not whole rows of {}", values.size(), row_length));
  }
  const StandardFloatMode mode;
  if (transcoder.uses_feedback(options)) {
    transcoder.encode_with_feedback(Transcoder(DType::F32), std::as_bytes(values).data(),
                                    values.size() / row_length, row_length, blocks.data(), options);
  } else {
    transcoder.encode(values, 0, row_length, blocks.data(), options);
  }
}

bool all_finite(DType type, std::span<const std::byte> blocks) {
  if (type_info(type).kind == TypeKind::kOpaque) return true;  // They have no such codes.
  const Transcoder transcoder(type);
  transcoder.check_size(blocks.size() / block_bytes(type) * block_values(type), blocks.size());
  const StandardFloatMode mode;
  return transcoder.all_finite(blocks);
}

}  // namespace quantmill
