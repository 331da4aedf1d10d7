// A name is HOST+BOOT+NAMESPACE+NUMBER+START. Process numbers are reused, but not with one start.
#include "quantmill/os/process_name.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "os/identity.h"

namespace quantmill {
namespace {

std::string as_part_of_name(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return text;
}

}  // namespace

std::string own_process_name() {
  const std::int64_t number = identity::own_process();
  return fmt::format("{}+{}+{}+{}+{}", as_part_of_name(identity::host()),
                     as_part_of_name(identity::boot()), identity::process_namespace(), number,
                     identity::process(number).start);
}

ProcessState state_of_process(std::string_view name) {
  std::istringstream parts{std::string(name)};
  std::string host;
  std::string boot;
  std::string space;
  std::int32_t number = 0;
  std::string start;
  for (std::string* part : {&host, &boot, &space}) std::getline(parts, *part, '+');
  (parts >> number).ignore() >> start;
  const std::string own_boot = as_part_of_name(identity::boot());
  if (!parts || number <= 0 || boot.empty() || own_boot.empty()) return ProcessState::kUnknown;
  if (boot != own_boot) {
    return host == as_part_of_name(identity::host()) ? ProcessState::kEnded
                                                     : ProcessState::kUnknown;
  }
  if (space != identity::process_namespace()) return ProcessState::kUnknown;
  const identity::Process process = identity::process(number);
  if (process.has_ended) return ProcessState::kEnded;
  if (process.start.empty()) return ProcessState::kUnknown;
  return process.start == start ? ProcessState::kRunning : ProcessState::kEnded;
}

}  // namespace quantmill
