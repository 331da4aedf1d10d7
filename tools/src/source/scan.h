// Reading all of a model's values, in stretches and in flat memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/tensor/pages.h"

namespace quantmill {

/// A run of a tensor's values. It starts on a block boundary of every type.
struct Stretch {
  std::size_t item = 0;  ///< Which tensor, in the caller's numbering.
  std::uint64_t first = 0;
  std::uint64_t count = 0;
};

/// Appends stretches of at most 2^20 values that cover `values` of them.
void add_stretches(std::vector<Stretch>& stretches, std::size_t item, std::uint64_t values);

/// The little-endian blocks of a stretch. Their pages are resident for as long as this lives.
class ResidentBlocks {
 public:
  ResidentBlocks(const NamedTensor& tensor, const Stretch& stretch);
  ResidentBlocks(const ResidentBlocks&) = delete;
  ResidentBlocks& operator=(const ResidentBlocks&) = delete;
  ~ResidentBlocks() { release_pages_around(stored_); }

  std::span<const std::byte> all() const noexcept { return blocks_.span(); }
  /// The whole blocks of `count` values, from value `first` of the stretch on.
  std::span<const std::byte> part(std::uint64_t first, std::uint64_t count) const {
    return all().subspan(byte_size(type_, first), byte_size(type_, count));
  }

 private:
  DType type_;
  Bytes stored_;
  Bytes blocks_;
};

}  // namespace quantmill
