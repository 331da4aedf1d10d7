// The sole right to a folder, also on a file system that has no locks.
//
// A run locks the file "lock" if it can. It also leaves a claim: an empty file that is named after
// its process. Then it looks at the other claims, and gives way to any whose run may be alive. Of
// two runs, the later to leave its claim is sure to see the other's.
#pragma once

#include <filesystem>
#include <memory>

#include "quantmill/os/file.h"

namespace quantmill {

class FolderLock {
 public:
  /// Makes the folder if need be. Throws kRefused, naming `output`, while another run has it.
  FolderLock(std::filesystem::path folder, const std::filesystem::path& output);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// Whether a file of the folder serves the lock, and so must be left alone.
  static bool uses(const std::filesystem::path& file);

  /// Gives the right up, and removes the folder if nothing else is in it.
  void remove_folder() noexcept;

 private:
  /// Returns false if the folder or its lock file vanished meanwhile.
  bool try_take();
  void give_way_to_other_claims(bool is_locked) const;
  void release() noexcept;

  std::filesystem::path folder_;
  std::filesystem::path lock_path_;
  std::filesystem::path claim_;
  std::unique_ptr<SystemFile> file_;
};

}  // namespace quantmill
