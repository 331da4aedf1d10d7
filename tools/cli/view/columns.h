// Tables on standard output.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace quantmill::cli {

using Cells = std::vector<std::string>;

/// Prints an empty line, and then the rows in columns. `sides` has '<' or '>' for each column.
/// Cells may come from a file.
void print_columns(std::string_view sides, std::vector<Cells> rows);

}  // namespace quantmill::cli
