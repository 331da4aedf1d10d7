// Hashes that tell whether two runs would write the same bytes.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "quantmill/tools/source/tensor_source.h"

namespace quantmill {

using Fingerprint = std::array<std::byte, 16>;

/// The result is the same on every host that sees the same files.
class Fingerprinter {
 public:
  Fingerprinter();
  ~Fingerprinter();

  template <class... Numbers>
  void add_numbers(Numbers... numbers) {
    const std::array values{static_cast<std::uint64_t>(numbers)...};
    add_content(std::as_bytes(std::span(values)));
  }
  void add_text(std::string_view text) { add_content(std::as_bytes(std::span(text))); }
  void add_content(std::span<const std::byte> bytes);
  /// Bytes in a file count by their place and the file's state, and so are not read.
  void add_stored(const Bytes& bytes);
  void add_source(const TensorSource& source);

  Fingerprint result() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A quick hash that is never zero.
std::uint64_t checksum_of(std::span<const std::byte> bytes) noexcept;

}  // namespace quantmill
