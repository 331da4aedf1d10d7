// Which of the kernel sets runs.
#pragma once

#include <string_view>
#include <vector>

namespace quantmill {

/// The kernel sets that this build has and this CPU can run, the fastest last. The names are
/// "baseline", "avx2", "avx512", "neon" and "neon_dot".
std::vector<std::string_view> available_isas();

/// The set in use: the one that QUANTMILL_ISA names, or else the fastest. Like every kernel call,
/// it throws kUnsupported if that variable names a set that is not available.
std::string_view active_isa();

/// Makes the whole process use this set from now on. Throws kUnsupported if it is not available.
void select_isa(std::string_view name);

}  // namespace quantmill
