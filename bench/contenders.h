// The implementations that the kernel benchmarks compare, behind one interface.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "quantmill/quant/codec.h"

namespace quantmill::bench {

class Contender {
 public:
  Contender(std::string label, bool peer) : name(std::move(label)), is_peer(peer) {}
  virtual ~Contender() = default;

  virtual bool can_encode(DType type, bool with_importance) const = 0;
  virtual bool can_decode(DType type) const = 0;

  /// Call this before a run of encode() or decode() calls of this type, outside the timing.
  virtual void select(DType type) = 0;
  virtual void encode(std::span<const float> values, std::size_t row_length,
                      std::span<std::byte> blocks, const EncodeOptions& options) const = 0;
  virtual void decode(std::span<const std::byte> blocks, std::span<float> values) const = 0;

  const std::string name;
  const bool is_peer;
};

/// "ggml", then each of quantmill's kernel sets, the fastest last.
const std::vector<std::unique_ptr<Contender>>& contenders();

}  // namespace quantmill::bench
