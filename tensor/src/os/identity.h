// What each system tells of hosts, processes and programs.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace quantmill::identity {

std::string host();

/// It is the same for two processes whose numbers and starts can be compared, unless they are in
/// different containers. Empty if the system does not say.
std::string boot();

/// Within it, a process number means the same to all.
std::string process_namespace();

std::int64_t own_process();

struct Process {
  bool has_ended = false;
  std::string start;  ///< Empty if the system does not say.
};

Process process(std::int64_t number);

/// Empty if the system does not say.
std::filesystem::path own_program();

}  // namespace quantmill::identity
