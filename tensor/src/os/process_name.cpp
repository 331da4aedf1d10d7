// A name is HOST+BOOT+NAMESPACE+NUMBER+START. Process numbers are reused, but not with one start.
#include "quantmill/os/process_name.h"

#include <fmt/core.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "quantmill/tensor/mapping.h"

namespace quantmill {
namespace {

std::string name_of_host() {
  utsname system{};
  ::uname(&system);
  std::string name = system.nodename;
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return name;
}

std::string id_of_boot() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

/// Within it, a process number means the same to all.
std::string process_namespace() {
  const auto stamp = FileStamp::of("/proc/self/ns/pid");
  return stamp ? std::to_string(stamp->inode) : "";
}

struct ProcessStatus {
  std::string state;
  std::string start;  ///< Empty if the system does not say.
};

ProcessStatus status_of_process(std::string_view number) {
  // The state is field 3 and the start field 22. Field 2 is any text, in parentheses.
  constexpr std::size_t kStartAfterState = 19;
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", number)), line, '\0');
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  if (fields.size() <= kStartAfterState) return {};
  return {fields[0], fields[kStartAfterState]};
}

}  // namespace

std::string own_process_name() {
  return fmt::format("{}+{}+{}+{}+{}", name_of_host(), id_of_boot(), process_namespace(),
                     ::getpid(), status_of_process("self").start);
}

ProcessState state_of_process(std::string_view name) {
  std::istringstream parts{std::string(name)};
  std::string host;
  std::string boot;
  std::string space;
  pid_t number = 0;
  std::string start;
  for (std::string* part : {&host, &boot, &space}) std::getline(parts, *part, '+');
  (parts >> number).ignore() >> start;
  const std::string own_boot = id_of_boot();
  if (!parts || number <= 0 || boot.empty() || own_boot.empty()) return ProcessState::kUnknown;
  if (boot != own_boot) {
    return host == name_of_host() ? ProcessState::kEnded : ProcessState::kUnknown;
  }
  if (space != process_namespace()) return ProcessState::kUnknown;
  if (::kill(number, 0) != 0 && errno == ESRCH) return ProcessState::kEnded;
  const ProcessStatus status = status_of_process(std::to_string(number));
  if (status.start.empty()) return ProcessState::kUnknown;
  return status.start != start || status.state == "Z" ? ProcessState::kEnded
                                                      : ProcessState::kRunning;
}

}  // namespace quantmill
