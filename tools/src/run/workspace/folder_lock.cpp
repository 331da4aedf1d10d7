#include "run/workspace/folder_lock.h"

#include <fmt/core.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>

#include "quantmill/os/process_name.h"

namespace quantmill {
namespace {

// A claim is "lock.held.SERIAL@PROCESS", or "lock.none.SERIAL@PROCESS" if its run got no lock.
constexpr std::string_view kLockFile = "lock";
constexpr std::string_view kClaimWithLock = "lock.held.";
constexpr std::string_view kClaimWithoutLock = "lock.none.";

std::string new_claim_name(bool is_locked) {
  static std::atomic<std::uint64_t> serial = 0;  // A process may have several runs.
  return fmt::format("{}{}@{}", is_locked ? kClaimWithLock : kClaimWithoutLock, ++serial,
                     own_process_name());
}

Error other_run_error() { return {ErrorCode::kRefused, "another run is writing this output"}; }

}  // namespace

FolderLock::FolderLock(std::filesystem::path folder, const std::filesystem::path& output)
    : folder_(std::move(folder)), lock_path_(folder_ / kLockFile) {
  try {
    // A run that is ending removes its folder at any point in here, hence the further tries.
    for (int tries_left = 3; tries_left > 0; --tries_left) {
      if (try_take()) return;
    }
    throw other_run_error();
  } catch (const Error& error) {
    release();
    if (error.code() == ErrorCode::kRefused) throw error.within(output.string());
    throw;
  } catch (...) {
    release();
    throw;
  }
}

FolderLock::~FolderLock() { release(); }

bool FolderLock::uses(const std::filesystem::path& file) {
  return file.filename().string().starts_with(kLockFile);
}

bool FolderLock::try_take() {
  make_folder(folder_);
  if (is_link(folder_)) {
    throw io_error(folder_, "use it for partial files", ENOTDIR);
  }
  SystemFile::Lock lock = SystemFile::Lock::kBusy;
  try {
    file_ = std::make_unique<SystemFile>(lock_path_, SystemFile::Mode::kCreate);
    lock = file_->try_lock();
    if (lock != SystemFile::Lock::kBusy) {
      if (!file_->is_at(lock_path_)) return false;
      claim_ = folder_ / new_claim_name(lock == SystemFile::Lock::kTaken);
      const SystemFile claim(claim_, SystemFile::Mode::kCreate);
    }
  } catch (const Error&) {
    if (!is_present(folder_)) return false;
    if (std::filesystem::is_directory(folder_)) try_remove(folder_);
    throw;
  }
  if (lock == SystemFile::Lock::kBusy) throw other_run_error();
  give_way_to_other_claims(lock == SystemFile::Lock::kTaken);
  return true;
}

void FolderLock::give_way_to_other_claims(bool is_locked) const {
  for (const std::filesystem::path& other : std::filesystem::directory_iterator(folder_)) {
    if (!uses(other) || other == lock_path_ || other == claim_) continue;
    const std::string name = other.filename().string();
    // A run that held the lock has ended if the lock is ours, whichever host it was on.
    const ProcessState state = is_locked && name.starts_with(kClaimWithLock)
                                   ? ProcessState::kEnded
                                   : state_of_process(name.substr(name.find('@') + 1));
    if (state == ProcessState::kRunning) throw other_run_error();
    if (state == ProcessState::kUnknown) {
      throw Error(
          ErrorCode::kRefused,
          fmt::format("a run on another host or in another container may be writing this "
                      "output, and the file system has no locks; if it has ended, remove {}",
                      other.string()));
    }
    try_remove(other);
  }
}

void FolderLock::release() noexcept {
  if (!claim_.empty()) try_remove(claim_);
  claim_.clear();
  file_.reset();
}

void FolderLock::remove_folder() noexcept {
  try_remove(lock_path_);
  release();  // NFS keeps a stand-in for a removed file while it is open.
  try_remove(folder_);
}

}  // namespace quantmill
