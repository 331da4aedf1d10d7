// Whether the GGUF files under an output's names may go, by what they hold.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "quantmill/tools/plan.h"

namespace quantmill {

struct ReplacementObjection {
  std::filesystem::path path;
  std::string cause;
};

/// What speaks against Replace::kSameKind for these files of the output, which exist.
std::optional<ReplacementObjection> other_kind_among(const Output& output,
                                                     std::span<const std::size_t> files);

/// The same for Replace::kModel.
std::optional<ReplacementObjection> model_to_keep_among(const Output& output,
                                                        std::span<const std::size_t> files);

}  // namespace quantmill
