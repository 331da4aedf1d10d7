#include "quantmill/os/program.h"

#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <filesystem>
#include <span>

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

void call_before_fork(void (*prepare)()) noexcept { ::pthread_atfork(prepare, nullptr, nullptr); }

void become_program(const std::string& name, std::vector<std::string> command_line) {
  std::vector<char*> words(command_line.size() + 1);
  std::ranges::transform(command_line, words.begin(),
                         [](std::string& word) { return word.data(); });
  std::error_code failure;
  std::filesystem::path self = std::filesystem::read_symlink("/proc/self/exe", failure);
  if (!failure) ::execv(self.replace_filename(name).c_str(), words.data());
  ::execvp(name.c_str(), words.data());
}

}  // namespace quantmill
