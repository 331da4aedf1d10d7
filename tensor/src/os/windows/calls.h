// What the Windows sources share.
#pragma once

#include <windows.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

#include "quantmill/tensor/error.h"

namespace quantmill {

/// Nothing that is open here keeps others from reading, writing, renaming or removing the file.
inline constexpr DWORD kShareAll = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;

struct CloseOwnedHandle {
  void operator()(HANDLE handle) const noexcept { ::CloseHandle(handle); }
};
using OwnedHandle = std::unique_ptr<void, CloseOwnedHandle>;

/// Opens a file or a folder that exists. Null if it cannot, and GetLastError() says why.
OwnedHandle open_existing(const std::filesystem::path& path, DWORD access,
                          DWORD flags = 0) noexcept;

/// The error of <cerrno> that means the same, if there is one, so that messages are as elsewhere.
std::error_code usual_error(DWORD cause = ::GetLastError()) noexcept;

/// As io_error(), for a code of Windows.
Error windows_error(const std::filesystem::path& path, std::string_view action, DWORD cause);

/// What is not valid becomes U+FFFD.
std::wstring to_utf16(std::string_view text);
std::string to_utf8(std::wstring_view text);

/// Sets or clears the attribute, if it can.
void set_read_only(const std::filesystem::path& path, bool is_on) noexcept;

}  // namespace quantmill
