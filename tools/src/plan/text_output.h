// Outputs that are text which is known when they are planned.
#pragma once

#include <string>

#include "quantmill/tools/plan.h"

namespace quantmill {

/// A file of `bytes` bytes that starts with `text`.
inline PlannedFile file_starting_with(const std::filesystem::path& path, std::string text,
                                      std::uint64_t bytes) {
  auto header = [text = std::move(text)] {
    const std::span view = std::as_bytes(std::span(text));
    return std::vector(view.begin(), view.end());
  };
  return {path, std::move(header), bytes};
}

inline Output text_output(const std::filesystem::path& path, std::string text) {
  Output output;
  output.name = path;
  const std::uint64_t bytes = text.size();
  output.files.push_back(file_starting_with(path, std::move(text), bytes));
  return output;
}

}  // namespace quantmill
