#include <fmt/core.h>

#include <array>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <fstream>

#include "quantmill/os/file.h"
#include "quantmill/tools/text/text_file.h"
#include "text/plain_text.h"

namespace quantmill {
namespace {

constexpr std::string_view kUtf8ByteOrderMark = "\xEF\xBB\xBF";

}  // namespace

std::string read_text_file(const std::filesystem::path& path) {
  return plain_text(read_small_file(path), path, true);
}

std::string read_small_file(const std::filesystem::path& path) {
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw io_error(path, "open", errno);
  return read_small_stream(stream, path);
}

std::string read_small_stream(std::istream& stream, const std::filesystem::path& name) {
  constexpr std::size_t kLargestText = 16 << 20;
  std::string bytes;
  std::array<char, 4096> block{};
  while (stream) {
    stream.read(block.data(), block.size());
    bytes.append(block.data(), stream.gcount());
    if (bytes.size() > kLargestText) {
      throw Error(ErrorCode::kLimit,
                  fmt::format("{}: a text may have 16 MiB at most", name.string()));
    }
  }
  if (stream.bad()) throw io_error(name, "read", errno);
  return bytes;
}

std::string utf8_of_saved(std::string_view bytes) {
  const bool is_big_endian = bytes.starts_with("\xFE\xFF");
  if (!is_big_endian && !bytes.starts_with("\xFF\xFE")) {
    return std::string(
        bytes.substr(bytes.starts_with(kUtf8ByteOrderMark) ? kUtf8ByteOrderMark.size() : 0));
  }
  std::u16string units;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    const auto first = static_cast<unsigned char>(bytes[i]);
    const auto second = static_cast<unsigned char>(bytes[i + 1]);
    units += static_cast<char16_t>(is_big_endian ? first << 8 | second : second << 8 | first);
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

std::string plain_text(std::string_view bytes, const std::filesystem::path& path, bool is_start) {
  if (bytes.find('\0') != std::string::npos) {
    throw Error(ErrorCode::kWrongFormat,
                fmt::format("{}: this is UTF-16 or binary data; save it as UTF-8", path.string()));
  }

  std::string text;
  for (std::size_t i = is_start && bytes.starts_with(kUtf8ByteOrderMark) ? kUtf8ByteOrderMark.size()
                                                                         : 0;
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
