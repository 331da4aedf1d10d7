#include "os/stop.h"
#include "os/windows/calls.h"

namespace quantmill {
namespace {

/// It runs on a thread of its own.
BOOL WINAPI on_console_event(DWORD event) {
  on_stop_signal();
  // After the others, such as closing the window, the process ends as soon as this returns. It has
  // a few seconds to stop by itself.
  if (event != CTRL_C_EVENT && event != CTRL_BREAK_EVENT) pause_thread();
  return TRUE;
}

LONG WINAPI on_exception(EXCEPTION_POINTERS* exception) {
  if (exception->ExceptionRecord->ExceptionCode == EXCEPTION_IN_PAGE_ERROR) {
    end_suddenly(SuddenEnd::kInputFailed);
  }
  return EXCEPTION_CONTINUE_SEARCH;
}

}  // namespace

void end_at_once() noexcept {
  for (;;) ::TerminateProcess(::GetCurrentProcess(), 1);
}

void pause_thread() noexcept { ::Sleep(INFINITE); }

void set_system_handlers() {
  ::SetConsoleCtrlHandler(on_console_event, TRUE);
  ::AddVectoredExceptionHandler(0, on_exception);
}

}  // namespace quantmill
