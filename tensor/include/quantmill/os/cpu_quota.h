// The share of the machine's processors that a container or a service is held to.
#pragma once

#include <filesystem>
#include <optional>

namespace quantmill {

/// How many processors this process can keep busy within its quota, rounded up. Empty if it has
/// none. On Linux that is the least quota of its control group and those above it, of either
/// version, as /proc and the mounts under `root` tell.
std::optional<int> cpu_quota(const std::filesystem::path& root = "/");

}  // namespace quantmill
