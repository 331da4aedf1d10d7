// The tokens of a calibration: which the model writes, which run whole, and which go in stages.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "quantmill/calibrate/calibrate.h"
#include "quantmill/tools/source/fingerprinter.h"
#include "stages/walk.h"

namespace quantmill {

std::vector<std::filesystem::path> texts_of(const CalibrateOptions& options);

/// Adds this program, the state of the files, and the options that results depend on.
void add_calibration(const CalibrateOptions& options, std::span<const Input> inputs,
                     Fingerprinter& fingerprinter);

/// Its steps are the rounds of the model's own text, and then, a chunk at a time, whatever of the
/// user's the lessons do not add to the imatrix.
class Course {
 public:
  /// Reads the texts. Without `has_lessons`, the steps cover all of them.
  Course(Runner& runner, const CalibrateOptions& options, bool has_lessons);

  std::size_t rounds() const noexcept { return rounds_; }
  std::size_t steps() const noexcept { return rounds_ + cuts_.size() - 1; }
  std::uint64_t text_tokens() const noexcept { return text_tokens_; }
  std::uint64_t own_tokens() const noexcept { return rounds_ * round_tokens_; }
  std::uint64_t tokens_before(std::size_t step) const;
  /// About how many lessons() will have.
  std::uint64_t lesson_tokens() const noexcept;
  void add_to(Fingerprinter& fingerprinter) const;

  /// Shows the observer those of a step's tokens that are for the imatrix, and returns those that
  /// the model wrote. `progress` gets the share of that step which is done.
  std::vector<Tokens> take(std::size_t step, Observer* observer,
                           const std::function<void(double)>& progress) const;

  /// An even choice of both kinds of text, as large as is of use and fits the memory.
  std::vector<Lesson> lessons(std::span<const Tokens> own_text) const;

 private:
  Runner& runner_;
  const CalibrateOptions& options_;
  std::vector<Lesson> text_lessons_;
  std::vector<Tokens> whole_;
  std::vector<std::size_t> cuts_{0};  ///< Where each step starts among those, and the end.
  std::uint64_t text_tokens_ = 0;
  std::uint64_t whole_tokens_ = 0;
  std::size_t rounds_ = 0;
  std::uint64_t round_tokens_ = 0;
  double lesson_share_ = 1;  ///< Of the tokens that lessons would have with enough memory.
};

}  // namespace quantmill
