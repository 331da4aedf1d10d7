#include "view/columns.h"

#include <fmt/core.h>

#include <algorithm>

#include "quantmill/tensor/text.h"

namespace quantmill::cli {

void print_columns(std::string_view sides, std::vector<Cells> rows) {
  // A longer cell pushes the rest of its own row aside, and leaves the other rows as they are.
  constexpr std::size_t kWidestColumn = 64;
  std::vector<std::size_t> widths(sides.size());
  for (Cells& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      if (row[i].size() <= kWidestColumn) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  fmt::print("\n");
  for (const Cells& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      line += sides[i] == '<' ? fmt::format("{:<{}}  ", row[i], widths[i])
                              : fmt::format("{:>{}}  ", row[i], widths[i]);
    }
    fmt::print("{}\n", line.erase(line.find_last_not_of(' ') + 1));
  }
}

}  // namespace quantmill::cli
