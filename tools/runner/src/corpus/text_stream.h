// Reading a text file or pipe no further than it is needed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>

namespace quantmill {

/// Gives checked UTF-8, without a byte-order mark and with LF line ends.
class TextStream {
 public:
  /// Throws kIo.
  explicit TextStream(std::filesystem::path path);

  const std::filesystem::path& path() const noexcept { return path_; }

  /// Adds some kilobytes of whole characters to `text`, or returns false at the end. Throws kIo,
  /// kWrongFormat for UTF-16 and binary data, and kInvalidArgument with the place of a bad byte.
  bool append_to(std::string& text);

 private:
  std::filesystem::path path_;
  std::ifstream stream_;
  bool is_at_start_ = true;
  std::size_t line_ = 1;
  std::size_t column_ = 1;
};

}  // namespace quantmill
