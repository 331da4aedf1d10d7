// Taking the clean model through its stages, with each row of input weighed and some held out.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "factoring/moments.h"
#include "stages/stages.h"
#include "stages/token_weights.h"

namespace quantmill {

/// A sequence, and what its tokens are for.
struct Lesson {
  Tokens tokens;
  bool for_imatrix = false;
  bool for_fitting = false;
  bool for_holding_out = false;
};

struct RowSet {
  std::vector<WeightedRow> fitted;
  std::vector<WeightedRow> held_out;
};

class Walk {
 public:
  /// The lessons must outlive it. `poll` is as Stages takes it.
  Walk(Runner& runner, std::span<const Lesson> lessons, std::function<void()> poll);

  /// Goes to the first or the next stage. False after the last.
  bool next();

  Stages& stages() noexcept { return stages_; }
  std::size_t stage() const noexcept { return stage_; }
  const SharedInput& input() const { return runner_.inputs()[stages_.input_of(stage_)]; }
  const Stream& stream() const noexcept { return here_; }

  /// Sorts and weighs rows of this stage.
  RowSet weigh(std::span<const InputRow> rows) const;
  /// Those that count for the imatrix, all alike.
  std::vector<WeightedRow> for_imatrix(std::span<const InputRow> rows) const;

 private:
  const Lesson& lesson_of(std::uint32_t token) const {
    return lessons_[stages_.places()[token].sequence];
  }
  Stream advance(const Stream& stream, std::size_t stage);
  void hold_out();

  Runner& runner_;
  std::span<const Lesson> lessons_;
  bool first_is_sink_;
  Stages stages_;
  TokenWeights weights_;
  std::vector<std::uint32_t> by_lot_;  ///< The tokens that may be held out, in a random order.

  std::size_t stage_ = 0;
  Stream here_;
  Stream ahead_;
  Reach reach_ = Reach::kOwnResidual;
  std::vector<bool> is_held_out_;
  float usual_gate_ = 1;
};

}  // namespace quantmill
