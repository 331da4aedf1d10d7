// The tokens of a calibration, cut into steps after each of which it can be saved.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "calibration/collector.h"
#include "quantmill/calibrate/calibrate.h"
#include "quantmill/tools/source/fingerprinter.h"

namespace quantmill {

/// First the model's own text, in rounds, and then the user's, a chunk at a time.
class Course {
 public:
  /// Reads the texts.
  Course(Runner& runner, std::span<const std::filesystem::path> texts,
         const CalibrateOptions& options);

  std::size_t steps() const noexcept { return rounds_ + cuts_.size() - 1; }
  std::uint64_t text_tokens() const noexcept { return text_tokens_; }
  std::uint64_t own_tokens() const noexcept { return rounds_ * round_tokens_; }
  std::uint64_t tokens_before(std::size_t step) const;
  void add_to(Fingerprinter& fingerprinter) const;

  /// Shows a step's tokens to the collector, and returns those that the model wrote. `progress`
  /// gets the share of that step which is done.
  std::vector<Tokens> take(std::size_t step, Collector& collector,
                           const std::function<void(double)>& progress) const;

 private:
  Runner& runner_;
  const CalibrateOptions& options_;
  std::vector<Tokens> sequences_;
  std::vector<std::size_t> cuts_{0};  ///< Where each step starts among them, and the end.
  std::uint64_t text_tokens_ = 0;
  std::size_t rounds_ = 0;
  std::uint64_t round_tokens_ = 0;
};

}  // namespace quantmill
