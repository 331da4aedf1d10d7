// Text files as people save them.
#pragma once

#include <filesystem>
#include <iosfwd>
#include <string>
#include <string_view>

namespace quantmill {

/// A text file or pipe, without its byte-order mark and with LF line ends. Throws kIo, kLimit past
/// 16 MiB, and kWrongFormat for UTF-16 and binary data.
std::string read_text_file(const std::filesystem::path& path);

/// The bytes of a file or pipe as they are. Throws kIo, and kLimit past 16 MiB.
std::string read_small_file(const std::filesystem::path& path);
std::string read_small_stream(std::istream& stream, const std::filesystem::path& name);

/// Text without its byte-order mark. If that is UTF-16's, which is what `>` writes in Windows
/// PowerShell, the text is turned into UTF-8.
std::string utf8_of_saved(std::string_view bytes);

}  // namespace quantmill
