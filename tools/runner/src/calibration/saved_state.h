// What lets an interrupted calibration go on: its records so far, in a file beside its output.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "calibration/collector.h"
#include "quantmill/tools/plan.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {

class SavedState {
 public:
  /// Throws kRefused if an input has the name, or without `force` any file but a state.
  SavedState(const std::filesystem::path& output, std::vector<Input> inputs, bool force);

  const std::filesystem::path& path() const noexcept { return path_; }

  /// Fills fresh records from a file with this fingerprint, which covers all that they depend on,
  /// and returns the steps that it had done. Without such a file, it returns 0. It throws an Error
  /// for a damaged one, and then leaves the records and the text unfit for use.
  std::uint64_t load(const Fingerprint& fingerprint, Records& records,
                     std::vector<Tokens>& own_text) const;
  /// No row may be waiting. The file is replaced in one step.
  void save(const Fingerprint& fingerprint, Records& records, std::span<const Tokens> own_text,
            std::uint64_t steps_done, int threads) const;
  /// Also what a save that was cut short has left.
  void remove() const;

 private:
  /// By its first key alone, so that one which is cut off counts too.
  bool exists() const;
  Plan plan_to_save(const Metadata& keys, const std::vector<NamedTensor>& tensors) const;

  std::filesystem::path path_;
  std::vector<Input> inputs_;
  bool force_;
};

}  // namespace quantmill
