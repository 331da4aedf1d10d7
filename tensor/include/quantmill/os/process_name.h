// Telling, from a name that a process left behind, whether it still runs.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace quantmill {

/// A name that no other process has or had, on any host. It may be part of a file's name.
std::string own_process_name();

enum class ProcessState : std::uint8_t {
  kRunning,
  kEnded,
  kUnknown,  ///< It is out of sight, as on another host or in another container.
};

ProcessState state_of_process(std::string_view name);

}  // namespace quantmill
