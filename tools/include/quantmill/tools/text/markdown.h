// Markdown, as GitHub and Hugging Face show it.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace quantmill {

/// One line that Markdown shows as `text`, which may come from a file.
std::string markdown_text(std::string_view text);

/// A link to a file, whose `path` is relative and has "/" between its parts.
std::string markdown_file_link(std::string_view path);

/// A table of cells that are Markdown already, the heading first. `sides` has '<' or '>' for each
/// column.
std::string markdown_table(std::string_view sides, std::span<const std::vector<std::string>> rows);

}  // namespace quantmill
