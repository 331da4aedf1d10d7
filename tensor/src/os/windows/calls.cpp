#include "os/windows/calls.h"

#include <fmt/core.h>

namespace quantmill {

OwnedHandle open_existing(const std::filesystem::path& path, DWORD access, DWORD flags) noexcept {
  const HANDLE file = ::CreateFileW(path.c_str(), access, kShareAll, nullptr, OPEN_EXISTING,
                                    FILE_FLAG_BACKUP_SEMANTICS | flags, nullptr);
  return OwnedHandle(file == INVALID_HANDLE_VALUE ? nullptr : file);
}

std::error_code usual_error(DWORD cause) noexcept {
  const std::error_code own(static_cast<int>(cause), std::system_category());
  const std::error_condition usual = own.default_error_condition();
  return {usual.value(), usual.category()};
}

Error windows_error(const std::filesystem::path& path, std::string_view action, DWORD cause) {
  const bool is_in_use = cause == ERROR_SHARING_VIOLATION || cause == ERROR_USER_MAPPED_FILE;
  return {ErrorCode::kIo, fmt::format("{}: cannot {}: {}", path.string(), action,
                                      is_in_use ? "another program has the file open"
                                                : usual_error(cause).message())};
}

std::wstring to_utf16(std::string_view text) {
  std::wstring wide(text.size(), 0);
  const auto size = static_cast<int>(text.size());
  wide.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), size, wide.data(), size));
  return wide;
}

std::string to_utf8(std::wstring_view text) {
  std::string narrow(3 * text.size(), 0);
  narrow.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), static_cast<int>(text.size()),
                                      narrow.data(), static_cast<int>(narrow.size()), nullptr,
                                      nullptr));
  return narrow;
}

void set_read_only(const std::filesystem::path& path, bool is_on) noexcept {
  const DWORD before = ::GetFileAttributesW(path.c_str());
  const DWORD after = is_on ? before | FILE_ATTRIBUTE_READONLY : before & ~FILE_ATTRIBUTE_READONLY;
  if (before != INVALID_FILE_ATTRIBUTES && after != before) {
    ::SetFileAttributesW(path.c_str(), after);
  }
}

}  // namespace quantmill
