// Text that a thread keeps between calls.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>

namespace quantmill::c_interface {

/// Setting it cannot fail, and it needs no destructor, so the library can be unloaded at any time.
template <std::size_t kBytes>
class ThreadText {
 public:
  const char* c_str() const noexcept { return bytes_.data(); }

  /// Null is empty. What does not fit is cut between two characters, and ends in "...".
  void set(const char* text) noexcept {
    if (text == nullptr) text = "";
    std::size_t size = std::strlen(text);
    const bool is_cut = size >= kBytes;
    if (is_cut) size = kBytes - sizeof "...";
    while (size > 0 && (text[size] & 0xC0) == 0x80) --size;
    std::memmove(bytes_.data(), text, size);
    const char* end = is_cut ? "..." : "";
    std::memcpy(&bytes_[size], end, std::strlen(end) + 1);
  }

 private:
  std::array<char, kBytes> bytes_{};
};

}  // namespace quantmill::c_interface
