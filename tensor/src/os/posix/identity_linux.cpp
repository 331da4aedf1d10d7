#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <iterator>
#include <span>
#include <sstream>
#include <vector>

#include "os/identity.h"
#include "quantmill/os/program.h"
#include "quantmill/tensor/mapping.h"

namespace quantmill {
namespace {

/// Takes the notes of the object that holds this code. They include the build id, which the linker
/// derives from all of its content.
int take_own_notes(dl_phdr_info* object, std::size_t /*size*/, void* result) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const std::uintptr_t here = reinterpret_cast<std::uintptr_t>(&take_own_notes) - object->dlpi_addr;
  const auto holds_here = [&](const auto& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_here)) return 0;
  auto& bytes = *static_cast<std::vector<std::byte>*>(result);
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = std::bit_cast<const std::byte*>(object->dlpi_addr + segment.p_vaddr);
    bytes.insert(bytes.end(), notes, notes + segment.p_memsz);
  }
  return 1;
}

}  // namespace

std::vector<std::byte> build_id() {
  std::vector<std::byte> notes;
  ::dl_iterate_phdr(take_own_notes, &notes);
  return notes;
}

std::string identity::boot() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

std::string identity::process_namespace() {
  const auto stamp = FileStamp::of("/proc/self/ns/pid");
  return stamp ? std::to_string(stamp->inode) : "";
}

identity::Process identity::process(std::int64_t number) {
  if (::kill(static_cast<pid_t>(number), 0) != 0 && errno == ESRCH) return {true, {}};
  // The state is field 3 and the start field 22. Field 2 is any text, in parentheses.
  constexpr std::size_t kStartAfterState = 19;
  const std::string name = number == own_process() ? "self" : std::to_string(number);
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", name)), line, '\0');
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  if (fields.size() <= kStartAfterState) return {};
  return {fields[0] == "Z", fields[kStartAfterState]};
}

std::filesystem::path identity::own_program() {
  std::error_code unknown;
  return std::filesystem::read_symlink("/proc/self/exe", unknown);
}

}  // namespace quantmill
