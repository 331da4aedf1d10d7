// The page on a ladder: its table and charts, which link to a section on each file.
#pragma once

#include <functional>
#include <string>

#include "quantmill/tools/report/ladder.h"

namespace quantmill {

/// `section` gives the HTML on one rung, and is called for each in turn.
std::string ladder_page(const Ladder& ladder,
                        const std::function<std::string(const Rung&)>& section);

}  // namespace quantmill
