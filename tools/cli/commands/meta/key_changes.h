// Saying what an edit does to each key.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "quantmill/tools/diff.h"
#include "view/json.h"

namespace quantmill::cli {

struct ModelChanges {
  std::string file;
  std::vector<KeyDiff> keys = {};  ///< Also those that were set to the value that they had.
};

/// A line for each key.
std::string changes_text(std::span<const ModelChanges> models, bool is_dry_run);

Json changes_json(std::span<const ModelChanges> models);

}  // namespace quantmill::cli
