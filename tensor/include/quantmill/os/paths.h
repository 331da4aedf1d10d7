// What is asked of and done to files and folders by name, where std::filesystem falls short.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>

namespace quantmill {

/// The most bytes in one part of a path.
inline constexpr std::size_t kLongestFileName = 255;

/// The folder that holds `path`, which is "." for a bare name.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// Whether anything has this name, be it a dangling link. All but a clear "no such file" counts, so
/// that no doubt leads to a removal.
bool is_present(const std::filesystem::path& path) noexcept;

/// Whether the name is a symbolic link, or on Windows a junction. MinGW's std::filesystem sees
/// none.
bool is_link(const std::filesystem::path& path) noexcept;

/// Whether the file's own permissions keep its owner from writing it, or this process. That an
/// administrator could write it all the same does not count.
bool is_read_only(const std::filesystem::path& path) noexcept;

/// Throws kIo unless this process may make and rename files in the folder.
void check_writable_folder(const std::filesystem::path& folder);

/// The disk space that a file takes, or 0 if there is no such file.
std::uint64_t allocated_bytes(const std::filesystem::path& path) noexcept;

/// When the file's data or attributes last changed. Unlike its modification time, nobody can set
/// it.
std::int64_t change_time_ns(const std::filesystem::path& path) noexcept;

/// Makes the folder, unless something has its name. Throws kIo.
void make_folder(const std::filesystem::path& folder);

/// In one step, and in place of any file that has the new name. Throws kIo.
///
/// Windows takes two steps to replace a file that is mapped or read-only. That file is first
/// renamed to NAME.quantmill-old-1, and removed once this process has no mapping of it.
void rename_file(const std::filesystem::path& from, const std::filesystem::path& to);

/// Removes a file or an empty folder, if there is one. It may be mapped. Throws kIo.
void remove_file(const std::filesystem::path& path);

/// The same, if it can.
void try_remove(const std::filesystem::path& path) noexcept;

/// Makes the renames in a folder durable. Throws kIo.
void sync_folder(const std::filesystem::path& folder);

/// A second path to a folder, for libraries that misread characters of its own. It holds in this
/// process, for as long as the pointer lives. Throws kIo. Windows has none.
std::shared_ptr<const std::filesystem::path> folder_alias(const std::filesystem::path& folder);

}  // namespace quantmill
