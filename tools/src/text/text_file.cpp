#include <fmt/core.h>

#include <array>
#include <cerrno>
#include <fstream>

#include "quantmill/os/file.h"
#include "quantmill/tools/text/text_file.h"
#include "text/plain_text.h"

namespace quantmill {

std::string read_text_file(const std::filesystem::path& path) {
  constexpr std::size_t kLargestText = 16 << 20;
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw io_error(path, "open", errno);
  std::string bytes;
  std::array<char, 4096> block{};
  while (stream) {
    stream.read(block.data(), block.size());
    bytes.append(block.data(), stream.gcount());
    if (bytes.size() > kLargestText) {
      throw Error(ErrorCode::kLimit,
                  fmt::format("{}: a text may have 16 MiB at most", path.string()));
    }
  }
  if (stream.bad()) throw io_error(path, "read", errno);
  return plain_text(bytes, path, true);
}

std::string plain_text(std::string_view bytes, const std::filesystem::path& path, bool is_start) {
  if (bytes.find('\0') != std::string::npos) {
    throw Error(ErrorCode::kWrongFormat,
                fmt::format("{}: this is UTF-16 or binary data; save it as UTF-8", path.string()));
  }

  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  std::string text;
  for (std::size_t i = is_start && bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
       i < bytes.size(); ++i) {
    if (bytes[i] != '\r') {
      text += bytes[i];
    } else if (bytes.substr(i + 1, 1) != "\n") {
      text += '\n';
    }
  }
  return text;
}

}  // namespace quantmill
