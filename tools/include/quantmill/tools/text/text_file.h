// Text files as people save them.
#pragma once

#include <filesystem>
#include <string>

namespace quantmill {

/// A text file or pipe, without its byte-order mark and with LF line ends. Throws kIo, kLimit past
/// 16 MiB, and kWrongFormat for UTF-16 and binary data.
std::string read_text_file(const std::filesystem::path& path);

}  // namespace quantmill
