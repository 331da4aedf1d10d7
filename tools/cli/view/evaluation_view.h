// What `quantmill eval` prints.
#pragma once

#include "quantmill/calibrate/evaluate.h"

namespace quantmill::cli {

void print_evaluation(const EvaluateOptions& options, const Evaluation& result, bool as_markdown);

void print_evaluation_json(const EvaluateOptions& options, const Evaluation& result);

}  // namespace quantmill::cli
