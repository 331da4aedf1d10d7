#include "quantmill/os/streams.h"

#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <tuple>

#include "os/windows/calls.h"

namespace quantmill {
namespace {

HANDLE handle_of_stream(Stream stream) {
  return reinterpret_cast<HANDLE>(::_get_osfhandle(stream == Stream::kOutput ? 1 : 2));
}

void erase_rest_of_line(HANDLE console) {
  CONSOLE_SCREEN_BUFFER_INFO screen;
  if (!::GetConsoleScreenBufferInfo(console, &screen)) return;
  DWORD done = 0;
  ::FillConsoleOutputCharacterW(console, L' ', screen.dwSize.X - screen.dwCursorPosition.X,
                                screen.dwCursorPosition, &done);
}

/// It needs neither a code page nor a mode, which would outlast the program.
void write_console(HANDLE console, std::string_view text) {
  constexpr std::string_view kErase = "\x1b[K";
  for (;;) {
    const std::size_t end = text.find(kErase);
    const std::wstring wide = to_utf16(text.substr(0, end));
    DWORD done = 0;
    ::WriteConsoleW(console, wide.data(), static_cast<DWORD>(wide.size()), &done, nullptr);
    if (end == std::string_view::npos) return;
    erase_rest_of_line(console);
    text.remove_prefix(end + kErase.size());
  }
}

}  // namespace

// Files are not opened through the C library here, so none can take a stream's number.
void reserve_standard_streams() noexcept {
  for (std::FILE* stream : {stdin, stdout, stderr}) ::_setmode(::_fileno(stream), _O_BINARY);
}

void silence_standard_streams() noexcept {
  std::ignore = std::freopen("NUL", "wb", stdout);
  std::ignore = std::freopen("NUL", "wb", stderr);
}

void write_to_stream(Stream stream, std::string_view text) noexcept {
  const HANDLE file = handle_of_stream(stream);
  if (is_terminal(stream)) return write_console(file, text);
  DWORD done = 0;
  ::WriteFile(file, text.data(), static_cast<DWORD>(text.size()), &done, nullptr);
}

bool is_terminal(Stream stream) noexcept {
  DWORD mode = 0;
  return ::GetConsoleMode(handle_of_stream(stream), &mode);
}

std::optional<int> terminal_columns(Stream stream) noexcept {
  CONSOLE_SCREEN_BUFFER_INFO screen;
  if (!::GetConsoleScreenBufferInfo(handle_of_stream(stream), &screen)) return {};
  return screen.srWindow.Right - screen.srWindow.Left + 1;
}

}  // namespace quantmill
