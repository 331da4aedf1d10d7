// Which importance a plan uses.
#pragma once

#include <string>
#include <vector>

#include "quantmill/tools/importance/imatrix.h"
#include "quantmill/tools/source/path_or.h"

namespace quantmill {

struct ImportanceOptions {
  ImportanceOptions() = default;
  /// An empty path names none.
  template <PathLike Path>
  ImportanceOptions(const Path& path) {
    if (!std::filesystem::path(path).empty()) imatrices.emplace_back(path);
  }
  ImportanceOptions(Imatrix imatrix) { imatrices.emplace_back(std::move(imatrix)); }

  /// Several are pooled, each by the number of tokens that it saw.
  std::vector<PathOr<Imatrix>> imatrices;
  /// Texts of which a tensor's name must contain one to have importance, if there are any.
  std::vector<std::string> include_weights;
  /// Texts that it must not contain.
  std::vector<std::string> exclude_weights;
};

}  // namespace quantmill
