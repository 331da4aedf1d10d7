// What `diff` shows of two models.
#pragma once

#include "quantmill/tools/diff.h"
#include "view/json.h"

namespace quantmill::cli {

Json diff_json(const ModelDiff& result);

void print_diff(const ModelDiff& result);

}  // namespace quantmill::cli
