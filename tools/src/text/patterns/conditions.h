// What a name must hold for a pattern to match it.
//
// One automaton finds thousands of patterns at once. But it has no look-aheads, and each ".*" that
// it has passed stays in all its later states, so that many of them take quadratic time. It is
// therefore given a part of such a pattern, and the whole is tried only where that is found.
#pragma once

#include <string>
#include <vector>

namespace quantmill {

/// One or more patterns without look-aheads, each of which is found in every name that `pattern` is
/// found in. Of "^a.*b(?=c)" they are "^a", "b(?:)" and "b(?:)c". Most patterns are their own only
/// one. Those of a bad pattern are of no use.
std::vector<std::string> conditions_of(const std::string& pattern);

}  // namespace quantmill
