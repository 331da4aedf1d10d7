// A ladder's table and notes, which the terminal, the page and the model card all show.
#pragma once

#include <optional>
#include <string>

#include "quantmill/tools/report/ladder.h"

namespace quantmill {

/// What tells the losses of one of the ladder's measurements from the others'.
std::string kld_heading(const Ladder& ladder, std::size_t place);

/// As in "model.imatrix, from 100 chunks of wiki.txt", or "none".
std::string imatrix_text(const std::optional<ImatrixUse>& use);

}  // namespace quantmill
