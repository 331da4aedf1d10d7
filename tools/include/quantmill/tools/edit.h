// Plans that change a model's metadata.
#pragma once

#include <filesystem>
#include <vector>

#include "quantmill/tools/plan.h"
#include "quantmill/tools/text/text_file.h"
#include "quantmill/tools/text/values.h"

namespace quantmill {

struct EditOptions {
  /// Where to write the edited model. If empty, its file, or just its first shard, is replaced.
  std::filesystem::path output = {};
  /// Whether `output` may hold something else, and whether a read-only file may be replaced.
  bool force = false;
  /// Files that values came from, which must not be replaced.
  std::vector<std::filesystem::path> other_inputs = {};
};

/// Plans to give `model` this metadata. Throws kInvalidArgument if its split keys differ.
Plan plan_edit(const Model& model, const Metadata& metadata, const EditOptions& options = {});

}  // namespace quantmill
