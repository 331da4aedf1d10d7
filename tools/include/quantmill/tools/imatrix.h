// Importance matrices, as llama-imatrix writes them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "quantmill/tensor/bytes.h"

namespace quantmill {

/// One tensor's entry: the mean square of the activations that met each column of each matrix.
/// The values stay in the file until they are asked for.
struct Importance {
  Bytes sums;  ///< F32 values.
  /// What to divide by, for equal runs of `sums`. In a run whose count is 0 every weight is 1.
  std::vector<float> counts;
  /// False if all weights are zero, which means that nothing is known.
  bool known = false;

  std::uint64_t size() const noexcept { return sums.size() / sizeof(float); }
  /// The weights from `first` on. Throws kOutOfRange, and kIo if the file has changed.
  void read(std::uint64_t first, std::span<float> weights) const;
};

struct Imatrix {
  /// Reads either format, and checks every weight. It is safe on untrusted input, and throws an
  /// Error that names the file and the cause. `keep` lists texts of which an entry's name must
  /// contain one, if there are any, and `drop` texts that it must not contain.
  static Imatrix open(const std::filesystem::path& path, std::span<const std::string> keep = {},
                      std::span<const std::string> drop = {});
  /// The same from memory.
  static Imatrix from_bytes(const Bytes& bytes, std::span<const std::string> keep = {},
                            std::span<const std::string> drop = {});

  std::map<std::string, std::shared_ptr<const Importance>, std::less<>> entries;  ///< By tensor.
  std::string dataset;       ///< The first text that it was made from, or empty.
  std::uint32_t chunks = 0;  ///< How many chunks of text it saw, or 0.
};

}  // namespace quantmill
