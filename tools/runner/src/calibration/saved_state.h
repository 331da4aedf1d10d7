// What lets an interrupted calibration go on: its records so far, in a file beside its output.
#pragma once

#include <cstdint>
#include <filesystem>

#include "calibration/collector.h"
#include "quantmill/tools/plan.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {

class SavedState {
 public:
  /// `fingerprint` covers all that the records depend on. Throws kRefused if another kind of file
  /// has the name.
  SavedState(const std::filesystem::path& output, const Fingerprint& fingerprint);

  const std::filesystem::path& path() const noexcept { return path_; }

  /// Fills fresh records from a file with this fingerprint, and returns the steps that it had done.
  /// Without such a file, it returns 0.
  std::uint64_t load(Records& records, std::vector<Tokens>& own_text) const;
  /// No row may be waiting. The file is replaced in one step.
  void save(Records& records, std::span<const Tokens> own_text, std::uint64_t steps_done,
            int threads) const;
  void remove() const;

 private:
  Plan plan_to_save(const std::vector<NamedTensor>& tensors, std::uint64_t steps_done) const;

  std::filesystem::path path_;
  Value fingerprint_;
};

}  // namespace quantmill
