// What `info` shows of a model.
#pragma once

#include "quantmill/gguf/model.h"
#include "quantmill/tools/budget/memory.h"
#include "view/json.h"

namespace quantmill::cli {

struct InfoParts {
  bool summary_only = false;
  bool full = false;
  ContextOptions context;  ///< Memory is estimated if it has a `ctx`.
};

Json info_json(const Model& model, const InfoParts& parts);

/// All but the first model follow an empty line.
void print_info(const Model& model, const InfoParts& parts, bool is_first);

}  // namespace quantmill::cli
