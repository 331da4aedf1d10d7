// A look at some of a tensor's values while planning.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "run/piece_encoder.h"

namespace quantmill {

/// Reads a tensor's values, decoded and scaled as a run would.
class ValueReader {
 public:
  /// The tensor must outlive the reader.
  explicit ValueReader(const PlannedTensor& tensor);

  /// Whole blocks of the source's type, valid until the next call. Throws kNotFinite and kIo.
  std::span<const float> read(std::uint64_t first, std::uint64_t count);

 private:
  Job job_;
  PieceEncoder encoder_;
  std::vector<float> values_;
};

/// Calls `use` with up to `count` runs of 256 values, or fewer at the tensor's end. They are spread
/// over the tensor, and are the same on every machine.
void sample_values(const PlannedTensor& tensor, std::uint64_t count,
                   const std::function<void(std::span<const float>)>& use);

}  // namespace quantmill
