// Reports: one HTML page with a map of error and type by layer and role, and where the bytes went.
//
// A page has no script and loads nothing, and all that comes from a model is shown as text.
#pragma once

#include <filesystem>

#include "quantmill/tools/diff.h"
#include "quantmill/tools/plan.h"

namespace quantmill {

struct ReportOptions {
  /// Lets the page replace a file whose name does not end in .html or .htm.
  bool force = false;
  /// For measuring. Zero or less means the default.
  int threads = 0;
};

/// Plans to write a page on the models that `plan` makes, which need not have run: the errors are
/// measured on a sample of each tensor's rows. Throws kRefused if `page` is one of its files.
Plan plan_report(const Plan& plan, const std::filesystem::path& page,
                 const ReportOptions& options = {});

/// Plans to write a page on `difference`, which diff() found between the two models.
Plan plan_report(const Model& before, const Model& after, const ModelDiff& difference,
                 const std::filesystem::path& page, const ReportOptions& options = {});

}  // namespace quantmill
