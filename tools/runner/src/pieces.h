// The finished pieces of a long job, in a folder from which the same job can go on.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/model.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {

/// Throws kIo unless the disk of this file has room for so many bytes more.
void check_space_beside(const std::filesystem::path& file, std::uint64_t bytes);

class Pieces {
 public:
  /// The fingerprint covers all that the pieces depend on. The folder is made for the first one.
  /// Throws kRefused if a file has its name.
  Pieces(std::filesystem::path folder, const Fingerprint& fingerprint);

  const std::filesystem::path& folder() const noexcept { return folder_; }
  /// The disk space of the pieces that are there.
  std::uint64_t bytes() const;

  /// Empty if the piece is missing, damaged or of another job.
  std::optional<Model> load(std::string_view name);
  /// Writes it in one step, and returns it as it lies in its file.
  Model save(std::string_view name, const std::vector<NamedTensor>& tensors, int threads);

  /// Whether load() or save() has given any.
  bool has_some() const noexcept { return has_some_; }
  /// One for each piece that was damaged.
  const std::vector<std::string>& warnings() const noexcept { return warnings_; }

  /// Removes all pieces, of any job, and then the folder if nothing else is in it.
  static void remove(const std::filesystem::path& folder);

 private:
  std::filesystem::path path_of(std::string_view name) const;

  std::filesystem::path folder_;
  Fingerprint fingerprint_;
  bool has_some_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace quantmill
