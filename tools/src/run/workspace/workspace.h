// The folder in which an output is written, and the way from there to its name.
#pragma once

#include <cstdint>
#include <filesystem>

#include "run/fingerprint.h"
#include "run/workspace/folder_lock.h"

namespace quantmill {

/// Where the journal has the checksum of an output's `piece`.
constexpr std::uint64_t journal_offset(std::uint64_t piece) {
  return sizeof(Fingerprint) + piece * sizeof(std::uint64_t);
}

/// The sole right to write one output.
class Workspace {
 public:
  /// Throws kRefused while another run has it. Undoes a publication that was cut short.
  explicit Workspace(const Output& output);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  /// Removes the folder, unless it was kept or holds part of an earlier output.
  ~Workspace();

  /// Gives each partial file its size and header. What an earlier run left stays only if it had
  /// this fingerprint. Returns whether the files are whole already, as clones of inputs.
  bool prepare(const Fingerprint& fingerprint, bool may_clone);

  /// Makes the partial files durable, with the permissions of the files that they will replace.
  void seal();

  /// Gives the files their names. If that fails, the earlier files have them.
  void publish();

  /// Keeps the folder if a later run has any use for it, and returns whether it does.
  bool keep();

  bool has_undone_publication() const noexcept { return has_undone_; }
  const std::filesystem::path& folder() const noexcept { return folder_; }

 private:
  void publish_set();
  void undo_publication();
  void clear();

  const Output& output_;
  std::filesystem::path folder_;
  FolderLock lock_;
  bool has_undone_ = false;
  bool kept_ = false;
};

}  // namespace quantmill
