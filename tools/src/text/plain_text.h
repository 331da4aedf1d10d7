// Text without the marks of the editor that saved it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace quantmill {

/// Bytes of a file with LF line ends and, if they are its start, without a byte-order mark. Throws
/// kWrongFormat for UTF-16 and binary data.
std::string plain_text(std::string_view bytes, const std::filesystem::path& path, bool is_start);

}  // namespace quantmill
