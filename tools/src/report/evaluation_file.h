// What `quantmill eval --json` printed, read back.
#pragma once

#include "quantmill/tools/report/ladder.h"

namespace quantmill {

/// Gives the ladder's rungs the losses in the file at `path`: under a measurement that it has, if
/// the base and the text are the same, or else under a new one. Throws as read_ladder() says.
void add_evaluation(Ladder& ladder, const std::filesystem::path& path);

}  // namespace quantmill
