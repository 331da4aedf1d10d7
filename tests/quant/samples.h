// Seeded inputs and small helpers for the kernel tests.
#pragma once

#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

#include "quantmill/quant/codec.h"
#include "quantmill/quant/distortion.h"
#include "quantmill/quant/isa.h"
#include "quantmill/tensor/shape.h"

namespace quantmill::test {

using Floats = std::vector<float>;
using Blocks = std::vector<std::byte>;

/// Gives the same numbers on every machine, unlike the standard distributions.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint32_t next() {
    state_ = state_ * 6364136223846793005ULL + 1442695040888963407ULL;
    return static_cast<std::uint32_t>(state_ >> 32);
  }
  int between(int low, int high) { return low + static_cast<int>(next() % (high - low + 1)); }
  float unit() { return static_cast<float>(next() >> 8) * 0x1p-24F; }

  /// Bell-shaped with heavy tails, like weights. The deviation is near 1.
  float weight() {
    float sum = -2;
    for (int k = 0; k < 4; ++k) sum += unit();
    const float spread = unit();
    return sum * (1.2F + 2 * spread * spread * spread);
  }

  Floats weights(std::size_t count, float scale = 0.02F) {
    Floats values(count);
    for (float& value : values) value = scale * weight();
    return values;
  }

  /// Spread over `octaves` powers of two.
  Floats importance(std::size_t count, int octaves = 5) {
    Floats values(count);
    for (float& value : values) {
      const float fraction = 1 + unit();
      value = std::ldexp(fraction, between(0, octaves) - octaves / 2);
    }
    return values;
  }

 private:
  std::uint64_t state_;
};

inline std::vector<DType> types_of_kind(std::initializer_list<TypeKind> kinds) {
  std::vector<DType> types;
  for (const TypeInfo& info : kGgufTypes) {
    for (const TypeKind kind : kinds) {
      if (info.kind == kind) types.push_back(info.type);
    }
  }
  return types;
}

inline std::vector<DType> weight_types() { return types_of_kind({TypeKind::kWeights}); }
inline std::vector<DType> block_types() {
  return types_of_kind({TypeKind::kWeights, TypeKind::kActivations});
}

inline std::string name_of_param(const testing::TestParamInfo<DType>& param) {
  return std::string(type_name(param.param));
}

inline Blocks encoded(DType type, const Floats& values, std::size_t row_length,
                      const EncodeOptions& options = {}) {
  Blocks blocks(byte_size(type, values.size()));
  encode(type, values, row_length, blocks, options);
  return blocks;
}

inline Floats decoded(DType type, std::span<const std::byte> blocks) {
  Floats values(blocks.size() / block_bytes(type) * block_values(type));
  decode(type, blocks, values);
  return values;
}

inline double error_of(const Floats& x, const Floats& y, std::span<const float> importance = {}) {
  Distortion distortion;
  distortion.add(x, y, importance);
  return distortion.relative_error();
}

inline bool same_bits(const Floats& a, const Floats& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(float)) == 0;
}

/// Runs `body` under each kernel set that the CPU has. The fastest comes last and stays selected.
template <class Body>
void for_each_isa(const Body& body) {
  for (const std::string_view isa : available_isas()) {
    SCOPED_TRACE(isa);
    select_isa(isa);
    body();
  }
}

/// Rows of 256 that encoders find hard. No magnitude is above `largest`.
inline Floats awkward_rows(float largest) {
  Random random(7);
  Floats values;
  const auto row = [&](const auto& value) {
    for (int i = 0; i < 256; ++i) values.push_back(value(i));
  };
  for (const float constant : {0.0F, -0.0F, 0.5F, -3.0F, 1e-7F, 1e-42F, largest, -largest}) {
    row([&](int) { return constant; });
  }
  for (const float scale : {1e-44F, 1e-38F, 1e-25F, 1e-12F, 1e-7F, 1e-5F, 1.0F, largest / 8}) {
    row([&](int) { return scale * random.weight(); });
  }
  row([&](int) { return largest * (2 * random.unit() - 1); });
  row([&](int) { return largest * random.unit(); });
  row([&](int i) { return i % 2 == 0 ? largest : -largest; });
  row([&](int i) { return i == 77 ? largest : 0.0F; });
  row([&](int i) { return i == 3 ? -1000 : 0.01F * random.weight(); });
  row([&](int i) { return i % 3 == 0 ? -0.0F : i % 3 == 1 ? 0.0F : random.unit(); });
  row([&](int i) { return i < 128 ? 0 : random.weight(); });
  row([&](int i) { return std::ldexp(random.weight(), -3 * (i / 16)); });
  row([&](int) { return 5 + 0.01F * random.weight(); });
  row([&](int) { return -5 + 0.01F * random.weight(); });
  row([&](int i) { return i < 32 ? 2.0F : random.weight(); });
  return values;
}

/// Importance for rows of 256: none, ordinary, zero in places or everywhere, and extreme.
inline std::vector<Floats> awkward_importances() {
  Random random(8);
  Floats holes = random.importance(256);
  for (std::size_t i = 0; i < holes.size(); ++i) {
    if (i < 40 || i % 5 == 0) holes[i] = 0;
  }
  return {{},
          random.importance(256),
          holes,
          Floats(256, 0.0F),
          random.importance(256, 67),
          Floats(256, 3e38F),
          Floats(256, 1e-44F)};
}

}  // namespace quantmill::test
