#include "quantmill/tensor/cast.h"

#include <fmt/core.h>

#include <cstring>

#include "numbers.h"
#include "quantmill/tensor/error.h"

namespace quantmill {
namespace {

using F32Table = std::array<std::uint32_t, 256>;

template <DType kType>
constexpr F32Table kAsF32 = [] {
  F32Table table{};
  for (std::size_t code = 0; code < table.size(); ++code) {
    const Number number = float_format<kType>().unpack(code);
    table[code] = static_cast<std::uint32_t>(float_format<DType::F32>().pack(number));
  }
  return table;
}();

/// The F32 bits of every code of an FP8 type, or null for any other type.
const F32Table* f32_table(DType type) noexcept {
  if (type == DType::F8_E4M3) return &kAsF32<DType::F8_E4M3>;
  if (type == DType::F8_E5M2) return &kAsF32<DType::F8_E5M2>;
  if (type == DType::F8_E4M3FNUZ) return &kAsF32<DType::F8_E4M3FNUZ>;
  if (type == DType::F8_E5M2FNUZ) return &kAsF32<DType::F8_E5M2FNUZ>;
  if (type == DType::F8_E8M0) return &kAsF32<DType::F8_E8M0>;
  return nullptr;
}

void look_up(const F32Table& table, std::span<const std::byte> codes, std::byte* target) noexcept {
  for (const std::byte code : codes) {
    std::memcpy(target, &table[std::to_integer<std::size_t>(code)], sizeof(float));
    target += sizeof(float);
  }
}

}  // namespace

void cast(DType from, std::span<const std::byte> source, DType to, std::span<std::byte> target) {
  const auto load = number_codec(from).load;
  const auto store = number_codec(to).store;
  const std::size_t source_step = block_bytes(from);
  const std::size_t target_step = block_bytes(to);
  const std::size_t count = source.size() / source_step;
  if (source.size() % source_step != 0 || target.size() != count * target_step) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("{} bytes of {} and {} bytes of {} are not the same number of elements",
                            source.size(), type_name(from), target.size(), type_name(to)));
  }
  if (from == to) {
    std::ranges::copy(source, target.begin());
  } else if (const F32Table* table = f32_table(from); table != nullptr && to == DType::F32) {
    look_up(*table, source, target.data());
  } else {
    std::array<Number, kNumberBatch> batch;
    for (std::size_t first = 0; first < count; first += batch.size()) {
      const std::span numbers(batch.data(), std::min(batch.size(), count - first));
      load(source.data() + first * source_step, numbers);
      store(numbers, target.data() + first * target_step);
    }
  }
}

}  // namespace quantmill
