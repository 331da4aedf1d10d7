// Making a ladder's rungs, of files or of planned outputs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "quantmill/tools/report/ladder.h"

namespace quantmill {

/// The last part of a path from any system.
std::string last_part_of(std::string_view path);

/// Fills in what a file's keys say of it. A key of an unexpected type counts as absent.
void describe_rung(Rung& rung, const Metadata& metadata);

/// Gives them their names and labels, and puts the smallest first.
void arrange_rungs(std::vector<Rung>& rungs);

}  // namespace quantmill
