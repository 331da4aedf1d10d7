#include "run/workspace.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <vector>

namespace quantmill {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kLockName = "lock";
constexpr std::string_view kPublishingName = "publishing";
constexpr int kCreateFlags = O_RDWR | O_CREAT | O_NOFOLLOW;

fs::path new_file(const fs::path& folder, std::size_t file) {
  return folder / fmt::format("new-{:05}", file + 1);
}

fs::path old_file(const fs::path& folder, std::size_t file) {
  return folder / fmt::format("old-{:05}", file + 1);
}

/// Anything but a clear "no such file" counts, so that no doubt leads to a removal.
bool is_present(const fs::path& path) noexcept {
  struct stat status {};
  return ::lstat(path.c_str(), &status) == 0 || errno != ENOENT;
}

std::unique_ptr<SystemFile> lock_folder(const fs::path& folder, const fs::path& output) {
  // A run that is ending removes its folder at any point in here, hence the further tries.
  for (int tries_left = 3; tries_left > 0; --tries_left) {
    if (::mkdir(folder.c_str(), 0777) != 0 && errno != EEXIST) {
      throw io_error(folder, "make the folder", errno);
    }
    if (fs::is_symlink(folder)) throw io_error(folder, "use it for partial files", ENOTDIR);
    try {
      auto lock = std::make_unique<SystemFile>(folder / kLockName, kCreateFlags);
      if (!lock->try_lock()) break;
      if (lock->is_at(folder / kLockName)) return lock;
    } catch (const Error&) {
      if (!is_present(folder)) continue;
      ::rmdir(folder.c_str());
      throw;
    }
  }
  throw Error(ErrorCode::kRefused,
              fmt::format("{}: another run is writing this output", output.string()));
}

}  // namespace

fs::path partial_file(const Output& output, std::size_t file) {
  return new_file(output.partial_folder(), file);
}

fs::path journal_file(const Output& output) { return output.partial_folder() / "journal"; }

fs::path failure_file(const Output& output) { return output.partial_folder() / "failed"; }

Workspace::Workspace(const Output& output)
    : output_(output), folder_(output.partial_folder()), lock_(lock_folder(folder_, output.name)) {
  undo_publication();
}

Workspace::~Workspace() {
  if (kept_ || is_present(folder_ / kPublishingName)) return;
  try {
    clear();
  } catch (const std::exception&) {
    return;  // The next run of this output clears what is left.
  }
  ::unlink((folder_ / kLockName).c_str());
  lock_.reset();  // NFS keeps a stand-in for a removed file while it is open.
  ::rmdir(folder_.c_str());
}

void Workspace::clear() {
  // The journal goes first, so that it never vouches for a folder that is half cleared.
  fs::remove(journal_file(output_));
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (entry.path().filename() != kLockName) fs::remove(entry);
  }
}

void Workspace::prepare(const Fingerprint& fingerprint) {
  Fingerprint earlier{};
  SystemFile(journal_file(output_), kCreateFlags).read(0, earlier);
  if (earlier != fingerprint) {
    clear();
    SystemFile(journal_file(output_), kCreateFlags).write(0, fingerprint);
  }
  fs::remove(failure_file(output_));

  for (std::size_t i = 0; i < output_.files.size(); ++i) {
    const PlannedFile& planned = output_.files[i];
    const fs::path path = new_file(folder_, i);
    // What replaces a file is private until seal() gives it that file's permissions. If seal() has
    // run before, they may forbid writing.
    const bool replaces = is_present(planned.path);
    if (replaces) ::chmod(path.c_str(), 0600);
    SystemFile file(path, kCreateFlags, replaces ? 0600 : 0666);
    file.reserve(planned.bytes);
    file.write(0, planned.header());
  }
}

void Workspace::seal() {
  for (std::size_t i = 0; i < output_.files.size(); ++i) {
    SystemFile file(new_file(folder_, i), O_RDWR | O_NOFOLLOW);
    file.copy_access(output_.files[i].path);
    file.sync();
  }
}

void Workspace::publish() {
  if (output_.files.size() == 1) {
    rename_file(new_file(folder_, 0), output_.files[0].path);
  } else {
    try {
      publish_set();
    } catch (const Error&) {
      undo_publication();
      throw;
    }
  }
  ::unlink(journal_file(output_).c_str());
  ::unlink((folder_ / kPublishingName).c_str());
  // A failure here would not take the names back, and the data is safe under one name or the other.
  try {
    sync_folder(folder_of(folder_));
  } catch (const Error&) {
    return;
  }
}

// Several renames are not atomic, and runners load a mix of old and new shards without complaint.
// So the first shard leaves first and arrives last: in between, nothing loads.
void Workspace::publish_set() {
  const std::vector<PlannedFile>& files = output_.files;
  std::string names;
  for (const PlannedFile& file : files) names += file.path.filename().string() + '\0';
  SystemFile record(folder_ / kPublishingName, kCreateFlags | O_TRUNC);
  record.write(0, std::as_bytes(std::span(names)));
  record.sync();
  sync_folder(folder_);

  for (std::size_t i = 0; i < files.size(); ++i) {
    if (is_present(files[i].path)) rename_file(files[i].path, old_file(folder_, i));
  }
  sync_folder(folder_of(folder_));
  for (std::size_t i = files.size() - 1; i > 0; --i) {
    rename_file(new_file(folder_, i), files[i].path);
  }
  sync_folder(folder_of(folder_));
  rename_file(new_file(folder_, 0), files[0].path);
}

// This may itself be cut short at any step, and then be run again.
void Workspace::undo_publication() {
  const fs::path record = folder_ / kPublishingName;
  if (!is_present(record)) return;
  const bool was_complete = !is_present(new_file(folder_, 0));
  if (was_complete) return clear();

  std::ifstream stream(record);
  if (!stream) throw io_error(record, "open", errno);
  std::vector<fs::path> paths;
  for (std::string name; std::getline(stream, name, '\0');) {
    paths.push_back(folder_of(folder_) / fs::path(name).filename());
  }
  for (std::size_t i = paths.size(); i-- > 0;) {
    if (is_present(paths[i]) && !is_present(new_file(folder_, i))) {
      rename_file(paths[i], new_file(folder_, i));
    }
    if (is_present(old_file(folder_, i)) && !is_present(paths[i])) {
      rename_file(old_file(folder_, i), paths[i]);
    }
  }
  sync_folder(folder_of(folder_));
  fs::remove(record);
}

bool Workspace::keep() {
  const auto journal = FileStamp::of(journal_file(output_));
  kept_ = (journal && journal->size > journal_offset(0)) || is_present(folder_ / kPublishingName);
  return kept_;
}

}  // namespace quantmill
