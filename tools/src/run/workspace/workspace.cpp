#include "run/workspace/workspace.h"

#include <cerrno>
#include <fstream>
#include <string>
#include <vector>

#include "plan/outputs/partial_folder.h"
#include "quantmill/os/clone.h"
#include "quantmill/os/file.h"
#include "run/workspace/twins.h"

namespace quantmill {

namespace fs = std::filesystem;

Workspace::Workspace(const Output& output)
    : output_(output), folder_(output.partial_folder()), lock_(folder_, output.name) {
  undo_publication();
}

Workspace::~Workspace() {
  if (kept_ || is_present(publishing_file(output_))) return;
  try {
    clear();
  } catch (const std::exception&) {
    return;  // The next run of this output clears what is left.
  }
  lock_.remove_folder();
}

void Workspace::clear() {
  // The journal goes first, so that it never vouches for a folder that is half cleared.
  remove_file(journal_file(output_));
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    if (!FolderLock::uses(entry)) remove_file(entry);
  }
}

bool Workspace::prepare(const Fingerprint& fingerprint, bool may_clone) {
  Fingerprint earlier{};
  SystemFile(journal_file(output_), SystemFile::Mode::kCreate).read(0, earlier);
  if (earlier != fingerprint) {
    clear();
    SystemFile(journal_file(output_), SystemFile::Mode::kCreate).write(0, fingerprint);
  }
  remove_file(failure_file(output_));

  // Clones need no journal, since a later run makes them again. Unless all succeed, every piece is
  // written, so that a piece has the same place in the journal in every run.
  const std::vector<const Mapping*> twins =
      may_clone ? twins_of(output_) : std::vector<const Mapping*>();
  bool are_cloned = !twins.empty();
  for (std::size_t i = 0; i < output_.files.size(); ++i) {
    const PlannedFile& planned = output_.files[i];
    // What replaces a file is private until seal() gives it that file's permissions. If seal() has
    // run before, they may forbid writing.
    SystemFile file(partial_file(output_, i), is_present(planned.path)
                                                  ? SystemFile::Mode::kCreatePrivate
                                                  : SystemFile::Mode::kCreate);
    const bool has_twin = are_cloned && twins[i] != nullptr;
    if (has_twin) are_cloned = clone_file(*twins[i], partial_file(output_, i));
    if (!has_twin || !are_cloned) file.reserve(planned.bytes);
    file.write(0, planned.header());
  }
  return are_cloned;
}

void Workspace::seal() {
  for (std::size_t i = 0; i < output_.files.size(); ++i) {
    SystemFile file(partial_file(output_, i), SystemFile::Mode::kUpdate);
    file.copy_access(output_.files[i].path);
    file.sync();
  }
}

void Workspace::publish() {
  if (output_.files.size() == 1) {
    rename_file(partial_file(output_, 0), output_.files[0].path);
  } else {
    try {
      publish_set();
    } catch (const Error&) {
      undo_publication();
      throw;
    }
  }
  try_remove(journal_file(output_));
  try_remove(publishing_file(output_));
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
  SystemFile record(publishing_file(output_), SystemFile::Mode::kCreate);
  record.write(0, std::as_bytes(std::span(names)));
  record.sync();
  sync_folder(folder_);

  for (std::size_t i = 0; i < files.size(); ++i) {
    if (is_present(files[i].path)) rename_file(files[i].path, displaced_file(output_, i));
  }
  sync_folder(folder_of(folder_));
  for (std::size_t i = files.size() - 1; i > 0; --i) {
    rename_file(partial_file(output_, i), files[i].path);
  }
  sync_folder(folder_of(folder_));
  rename_file(partial_file(output_, 0), files[0].path);
}

// This may itself be cut short at any step, and then be run again.
void Workspace::undo_publication() {
  const fs::path record = publishing_file(output_);
  if (!is_present(record)) return;
  has_undone_ = true;
  const bool was_complete = !is_present(partial_file(output_, 0));
  if (was_complete) return clear();

  std::ifstream stream(record, std::ios::binary);
  if (!stream) throw io_error(record, "open", errno);
  std::vector<fs::path> paths;
  for (std::string name; std::getline(stream, name, '\0');) {
    paths.push_back(folder_of(folder_) / fs::path(name).filename());
  }
  for (std::size_t i = paths.size(); i-- > 0;) {
    if (is_present(paths[i]) && !is_present(partial_file(output_, i))) {
      rename_file(paths[i], partial_file(output_, i));
    }
    if (is_present(displaced_file(output_, i)) && !is_present(paths[i])) {
      rename_file(displaced_file(output_, i), paths[i]);
    }
  }
  sync_folder(folder_of(folder_));
  remove_file(record);
}

bool Workspace::keep() {
  const auto journal = FileStamp::of(journal_file(output_));
  kept_ = (journal && journal->size > journal_offset(0)) || is_present(publishing_file(output_));
  return kept_;
}

}  // namespace quantmill
