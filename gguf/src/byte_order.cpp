#include "byte_order.h"

#include <algorithm>
#include <array>

namespace quantmill {
namespace {

/// `count` numbers of `width` bytes each, from byte `offset` of every block on.
struct WideFields {
  DType type;
  std::size_t offset;
  std::size_t count;
  std::size_t width = 2;
};

// As gguf-py's converter has it for Q4_0, Q8_0, Q4_K and Q6_K: scales are swapped, codes are not.
constexpr std::array<WideFields, 20> kWideFields{{
    {DType::Q4_0, 0, 1},   {DType::Q4_1, 0, 2},    {DType::Q8_0, 0, 1},    {DType::Q8_1, 0, 2},
    {DType::Q2_K, 80, 2},  {DType::Q3_K, 108, 1},  {DType::Q4_K, 0, 2},    {DType::Q5_K, 0, 2},
    {DType::Q6_K, 208, 1}, {DType::Q8_K, 0, 1, 4}, {DType::Q8_K, 260, 16}, {DType::IQ4_NL, 0, 1},
    {DType::IQ3_S, 0, 1},  {DType::IQ2_S, 0, 1},   {DType::TQ1_0, 52, 1},  {DType::TQ2_0, 64, 1},
    {DType::MXFP4, 0, 0},  {DType::NVFP4, 0, 0},   {DType::Q1_0, 0, 1},    {DType::Q2_0, 0, 1},
}};

template <std::size_t kWidth>
void reverse_fields(std::byte* first, std::size_t count) noexcept {
  for (std::size_t i = 0; i < count; ++i)
    std::reverse(first + i * kWidth, first + (i + 1) * kWidth);
}

void reverse_fields(std::byte* first, std::size_t count, std::size_t width) noexcept {
  if (width == 2) reverse_fields<2>(first, count);
  if (width == 4) reverse_fields<4>(first, count);
  if (width == 8) reverse_fields<8>(first, count);
}

}  // namespace

bool has_settled_byte_order(DType type) noexcept {
  return !is_quantized(type) || std::ranges::count(kWideFields, type, &WideFields::type) > 0;
}

void swap_byte_order(DType type, std::span<std::byte> blocks) noexcept {
  const std::size_t step = block_bytes(type);
  if (!is_quantized(type)) return reverse_fields(blocks.data(), blocks.size() / step, step);
  for (const WideFields& fields : kWideFields) {
    if (fields.type != type) continue;
    for (std::size_t at = fields.offset; at < blocks.size(); at += step) {
      reverse_fields(&blocks[at], fields.count, fields.width);
    }
  }
}

}  // namespace quantmill
