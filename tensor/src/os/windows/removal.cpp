// Replacing and removing files. Windows does neither to a file that is mapped, but it does rename
// one. So such a file is set aside under another name, and removed when its last mapping here ends.
#include <algorithm>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "os/descriptor.h"
#include "os/windows/calls.h"
#include "quantmill/os/paths.h"
#include "quantmill/tensor/mapping.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// Files that are set aside, each before the folder that waits for it to go.
struct Leftovers {
  std::mutex mutex;
  std::vector<fs::path> paths;
};

/// It is never destroyed, since a static object may hold a mapping.
Leftovers& leftovers() {
  static Leftovers& all = *new Leftovers;
  return all;
}

bool says_in_use(DWORD cause) {
  return cause == ERROR_ACCESS_DENIED || cause == ERROR_SHARING_VIOLATION ||
         cause == ERROR_USER_MAPPED_FILE;
}

bool is_folder_entry(const fs::path& path) {
  const DWORD attributes = ::GetFileAttributesW(path.c_str());
  return attributes != INVALID_FILE_ATTRIBUTES && (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
}

DWORD move_now(const fs::path& from, const fs::path& to, DWORD flags = 0) {
  const bool is_done = ::MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_WRITE_THROUGH | flags);
  return is_done ? ERROR_SUCCESS : ::GetLastError();
}

/// Virus scanners and indexers hold a new file for a moment, so this keeps trying for two seconds.
DWORD move_patiently(const fs::path& from, const fs::path& to) {
  DWORD cause = move_now(from, to);
  for (DWORD milliseconds = 1; milliseconds <= 1024 && says_in_use(cause); milliseconds *= 2) {
    ::Sleep(milliseconds);
    cause = move_now(from, to);
  }
  return cause;
}

DWORD remove_now(const fs::path& path) noexcept {
  const bool is_folder = is_folder_entry(path);
  if (!is_folder) set_read_only(path, false);
  const std::optional<FileStamp> before = FileStamp::of(path);
  if (is_folder ? ::RemoveDirectoryW(path.c_str()) : ::DeleteFileW(path.c_str())) {
    // Wine agrees to remove a file that is in use, but leaves it under its name until it is not.
    const std::optional<FileStamp> after = FileStamp::of(path);
    const bool lingers = !is_folder && before && after && after->same_file(*before);
    return lingers ? ERROR_USER_MAPPED_FILE : ERROR_SUCCESS;
  }
  const DWORD cause = ::GetLastError();
  return usual_error(cause) == std::errc::no_such_file_or_directory ? ERROR_SUCCESS : cause;
}

void remove_soon(const fs::path& path) {
  if (remove_now(path) == ERROR_SUCCESS) return;
  const std::lock_guard lock(leftovers().mutex);
  leftovers().paths.push_back(fs::absolute(path));
}

bool holds_leftovers(const fs::path& folder) {
  const std::lock_guard lock(leftovers().mutex);
  return std::ranges::count(leftovers().paths, fs::absolute(folder), &fs::path::parent_path) > 0;
}

/// Returns the file's new path. Throws kIo.
fs::path set_aside(const fs::path& path, std::string_view action) {
  const std::wstring stem = path.filename().native().substr(0, kLongestFileName - 32);
  for (int number = 1;; ++number) {
    fs::path aside = path.parent_path() / (stem + L".quantmill-old-" + std::to_wstring(number));
    const DWORD cause = move_patiently(path, aside);
    if (cause == ERROR_SUCCESS) return aside;
    if (cause != ERROR_ALREADY_EXISTS) throw windows_error(path, action, cause);
  }
}

}  // namespace

void after_unmapping() noexcept {
  const std::lock_guard lock(leftovers().mutex);
  std::erase_if(leftovers().paths,
                [](const fs::path& path) { return remove_now(path) == ERROR_SUCCESS; });
}

void rename_file(const fs::path& from, const fs::path& to) {
  DWORD cause = move_now(from, to, MOVEFILE_REPLACE_EXISTING);
  if (says_in_use(cause) && !is_folder_entry(to)) {
    const auto aside = is_present(to) ? std::optional(set_aside(to, "replace it")) : std::nullopt;
    cause = move_patiently(from, to);
    if (aside && cause == ERROR_SUCCESS) remove_soon(*aside);
    if (aside && cause != ERROR_SUCCESS && move_patiently(*aside, to) != ERROR_SUCCESS) {
      throw windows_error(to, "replace it, and the earlier file is now " + aside->string(), cause);
    }
  }
  if (cause != ERROR_SUCCESS) throw windows_error(from, "rename it to " + to.string(), cause);
}

void remove_file(const fs::path& path) {
  const DWORD cause = remove_now(path);
  if (cause == ERROR_SUCCESS) return;
  if (cause == ERROR_DIR_NOT_EMPTY && holds_leftovers(path)) return remove_soon(path);
  if (!says_in_use(cause) || is_folder_entry(path)) throw windows_error(path, "remove it", cause);
  remove_soon(set_aside(path, "remove it"));
}

void try_remove(const fs::path& path) noexcept {
  try {
    remove_file(path);
  } catch (const std::exception&) {
    return;
  }
}

}  // namespace quantmill
