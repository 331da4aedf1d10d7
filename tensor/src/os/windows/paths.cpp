#include "quantmill/os/paths.h"

#include "os/windows/calls.h"
#include "quantmill/os/clone.h"

namespace quantmill {

bool is_present(const std::filesystem::path& path) noexcept {
  return ::GetFileAttributesW(path.c_str()) != INVALID_FILE_ATTRIBUTES ||
         usual_error() != std::errc::no_such_file_or_directory;
}

bool clone_file(const Mapping& /*source*/, const std::filesystem::path& /*target*/) {
  return false;
}

bool is_link(const std::filesystem::path& path) noexcept {
  // Other reparse points are ordinary files that are kept in some special way, as by OneDrive.
  const OwnedHandle file = open_existing(path, FILE_READ_ATTRIBUTES, FILE_FLAG_OPEN_REPARSE_POINT);
  FILE_ATTRIBUTE_TAG_INFO tag{};
  return file &&
         ::GetFileInformationByHandleEx(file.get(), FileAttributeTagInfo, &tag, sizeof tag) &&
         (tag.FileAttributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 &&
         IsReparseTagNameSurrogate(tag.ReparseTag);
}

bool is_read_only(const std::filesystem::path& path) noexcept {
  const DWORD attributes = ::GetFileAttributesW(path.c_str());
  if (attributes == INVALID_FILE_ATTRIBUTES) return false;
  return (attributes & FILE_ATTRIBUTE_READONLY) != 0 ||
         (!open_existing(path, FILE_WRITE_DATA) && ::GetLastError() == ERROR_ACCESS_DENIED);
}

void check_writable_folder(const std::filesystem::path& folder) {
  if (open_existing(folder, FILE_ADD_FILE | FILE_ADD_SUBDIRECTORY)) return;
  const DWORD cause = ::GetLastError();
  if (cause != ERROR_SHARING_VIOLATION) throw windows_error(folder, "write in this folder", cause);
}

void make_folder(const std::filesystem::path& folder) {
  if (::CreateDirectoryW(folder.c_str(), nullptr)) return;
  const DWORD cause = ::GetLastError();
  if (cause != ERROR_ALREADY_EXISTS) throw windows_error(folder, "make the folder", cause);
}

void sync_folder(const std::filesystem::path& folder) {
  // Each rename was written through, and not every file system lets a folder be flushed besides.
  if (const OwnedHandle open = open_existing(folder, FILE_ADD_FILE)) ::FlushFileBuffers(open.get());
}

}  // namespace quantmill
