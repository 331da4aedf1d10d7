#include "quantmill/os/program.h"

#include <pthread.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "os/identity.h"

namespace quantmill {

std::string identity::host() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

std::int64_t identity::own_process() { return ::getpid(); }

std::vector<std::string> command_line_of(int argc, char** argv) { return {argv, argv + argc}; }

void call_before_fork(void (*prepare)()) noexcept { ::pthread_atfork(prepare, nullptr, nullptr); }

void become_program(const std::string& name, std::vector<std::string> command_line) {
  std::vector<char*> words(command_line.size() + 1);
  std::ranges::transform(command_line, words.begin(),
                         [](std::string& word) { return word.data(); });
  std::filesystem::path self = identity::own_program();
  if (!self.empty()) ::execv(self.replace_filename(name).c_str(), words.data());
  ::execvp(name.c_str(), words.data());
}

}  // namespace quantmill
