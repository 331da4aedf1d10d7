#include "quantmill/os/program.h"

#include "os/identity.h"
#include "os/windows/calls.h"
// It needs windows.h before it.
#include <shellapi.h>

namespace quantmill {
namespace {

/// As CommandLineToArgvW() reads it: backslashes are doubled only before a quote.
std::string quoted_argument(const std::string& word) {
  std::string text = "\"";
  std::size_t backslashes = 0;
  for (const char letter : word) {
    if (letter == '"') text.append(backslashes + 1, '\\');
    backslashes = letter == '\\' ? backslashes + 1 : 0;
    text += letter;
  }
  return text.append(backslashes, '\\') + '"';
}

/// Empty if there is none. Unlike the system's own search, it passes over the current folder.
std::filesystem::path find_program(const std::filesystem::path& file) {
  std::wstring folders = identity::own_program().parent_path().native();
  if (const wchar_t* path = ::_wgetenv(L"PATH")) folders.append(L";").append(path);
  constexpr DWORD kLongestPath = 1 << 15;
  std::wstring found(kLongestPath, 0);
  found.resize(
      ::SearchPathW(folders.c_str(), file.c_str(), L".exe", kLongestPath, found.data(), nullptr));
  return found;
}

}  // namespace

// The C library has already squeezed argv into the user's code page.
std::vector<std::string> command_line_of(int /*argc*/, char** /*argv*/) {
  int count = 0;
  wchar_t** const words = ::CommandLineToArgvW(::GetCommandLineW(), &count);
  if (words == nullptr) throw std::bad_alloc();
  std::vector<std::string> result;
  for (int i = 0; i < count; ++i) result.push_back(to_utf8(words[i]));
  ::LocalFree(words);
  return result;
}

void call_before_fork(void (* /*prepare*/)()) noexcept {}

// No process can take another's place here, so this one waits, and ends as the other does.
void become_program(const std::string& name, std::vector<std::string> command_line) {
  const std::filesystem::path program = find_program(name);
  if (program.empty()) return;
  std::string text;
  for (const std::string& word : command_line) text += quoted_argument(word) + ' ';
  STARTUPINFOW setup{};
  setup.cb = sizeof setup;
  PROCESS_INFORMATION child{};
  if (!::CreateProcessW(program.c_str(), to_utf16(text).data(), nullptr, nullptr, TRUE, 0, nullptr,
                        nullptr, &setup, &child)) {
    return;
  }
  // The other gets Ctrl-C too, and decides.
  ::SetConsoleCtrlHandler([](DWORD) -> BOOL { return TRUE; }, TRUE);
  ::WaitForSingleObject(child.hProcess, INFINITE);
  DWORD status = 1;
  ::GetExitCodeProcess(child.hProcess, &status);
  ::ExitProcess(status);
}

}  // namespace quantmill
