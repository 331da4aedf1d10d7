#include <dlfcn.h>
#include <fmt/core.h>
#include <mach-o/dyld.h>
#include <mach-o/loader.h>
#include <sys/proc.h>
#include <sys/sysctl.h>

#include <array>
#include <climits>
#include <span>

#include "os/identity.h"
#include "quantmill/os/program.h"

namespace quantmill {

std::vector<std::byte> build_id() {
  Dl_info image{};
  if (::dladdr(reinterpret_cast<const void*>(&build_id), &image) == 0) return {};
  const auto* header = static_cast<const mach_header_64*>(image.dli_fbase);
  const auto* at = reinterpret_cast<const std::byte*>(header + 1);
  for (std::uint32_t i = 0; i < header->ncmds; ++i) {
    const auto* command = reinterpret_cast<const load_command*>(at);
    // The linker derives it from the image's content.
    if (command->cmd == LC_UUID) return {at, at + command->cmdsize};
    at += command->cmdsize;
  }
  return {};
}

std::string identity::boot() {
  std::array<char, 64> id{};
  std::size_t size = id.size() - 1;
  return ::sysctlbyname("kern.bootsessionuuid", id.data(), &size, nullptr, 0) == 0 ? id.data() : "";
}

std::string identity::process_namespace() { return {}; }

identity::Process identity::process(std::int64_t number) {
  std::array question{CTL_KERN, KERN_PROC, KERN_PROC_PID, static_cast<int>(number)};
  kinfo_proc answer{};
  std::size_t size = sizeof answer;
  if (::sysctl(question.data(), question.size(), &answer, &size, nullptr, 0) != 0) return {};
  const timeval start = answer.kp_proc.p_starttime;
  return {size == 0 || answer.kp_proc.p_stat == SZOMB,
          fmt::format("{}{:06}", start.tv_sec, start.tv_usec)};
}

std::filesystem::path identity::own_program() {
  std::array<char, PATH_MAX> name{};
  std::uint32_t size = name.size();
  if (::_NSGetExecutablePath(name.data(), &size) != 0) return {};
  std::error_code unknown;
  return std::filesystem::canonical(name.data(), unknown);
}

}  // namespace quantmill
