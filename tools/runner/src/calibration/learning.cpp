#include "calibration/learning.h"

#include <fmt/core.h>

#include <algorithm>

namespace quantmill {
namespace {

std::string factor_name(std::size_t place, std::string_view part) {
  return fmt::format("{}.{}", place, part);
}

std::vector<NamedTensor> tensors_of_round(std::vector<LearntMatrix> round) {
  std::vector<NamedTensor> tensors;
  std::vector<std::int32_t> shortfalls;
  for (LearntMatrix& matrix : round) {
    const std::size_t place = shortfalls.size();
    shortfalls.push_back(static_cast<std::int32_t>(matrix.shortfall));
    if (!matrix.feedback) continue;
    const StoredFeedback compact = matrix.feedback->compact();
    matrix.feedback.reset();
    tensors.emplace_back(factor_name(place, "order"), compact.order);
    tensors.emplace_back(factor_name(place, "pivots"), compact.pivots);
    tensors.emplace_back(factor_name(place, "carry"), compact.carry);
  }
  tensors.emplace_back("shortfalls", Tensor::from_values({shortfalls.size()}, shortfalls));
  return tensors;
}

void take_round(const Model& piece, std::size_t first, std::size_t width, LearntInput& learnt) {
  const Tensor shortfalls = piece.tensor("shortfalls");
  for (std::size_t i = 0; i < shortfalls.shape().elements(); ++i) {
    learnt.shortfalls.at(first + i) = static_cast<Shortfall>(shortfalls.values<std::int32_t>()[i]);
    if (learnt.shortfalls[first + i] != Shortfall::kNone) continue;
    learnt.feedback[first + i] = StoredFeedback{width, piece.tensor(factor_name(i, "order")),
                                                piece.tensor(factor_name(i, "pivots")),
                                                piece.tensor(factor_name(i, "carry"))};
  }
}

}  // namespace

std::uint64_t feedback_bytes(std::span<const SharedInput> inputs, const CalibrateOptions& options) {
  std::uint64_t bytes = 0;
  for (const SharedInput& input : inputs) {
    const std::size_t width = panel_width(input.columns, options);
    bytes += input.matrices * (byte_size(DType::F16, Feedback::carry_values(input.columns, width)) +
                               byte_size(DType::F32, 4 * input.columns));
  }
  return bytes;
}

std::vector<LearntInput> learn_feedback(Runner& runner, std::span<const Lesson> lessons,
                                        const CalibrateOptions& options, Collector& collector,
                                        Pieces& pieces,
                                        const std::function<void(double, bool)>& progress) {
  std::vector<LearntInput> all;
  for (const SharedInput& input : runner.inputs()) {
    all.push_back({ColumnSums(input), MatrixFeedback(input.matrices),
                   std::vector(input.matrices, Shortfall::kNoRows)});
  }
  double done = 0;
  bool was_saved = false;
  Walk walk(runner, lessons, [&] { progress(done, was_saved); });
  while (walk.next()) {
    const std::size_t input = walk.stages().input_of(walk.stage());
    const std::size_t matrices = walk.input().matrices;
    StageMoments moments(walk, options, runner.threads());
    moments.for_each(0, matrices, [&](std::size_t matrix, int /*threads*/) {
      const std::span<const InputRow> rows = walk.stream().rows[matrix];
      collector.sums[input].add(matrix, walk.for_imatrix(rows));
      all[input].weighted.add(matrix, walk.weigh(rows).fitted);
      all[input].weighted.add_means(matrix, moments.shared_means(), moments.shared_tokens());
    });
    for (std::size_t first = 0; first < matrices; first += moments.round_size()) {
      const std::string name = fmt::format("feedback-{}-{}", walk.stage(), first);
      std::optional<Model> piece = pieces.load(name);
      was_saved = piece.has_value();
      if (!piece) {
        const std::size_t count = std::min(moments.round_size(), matrices - first);
        piece = pieces.save(name, tensors_of_round(moments.learn(first, count)), runner.threads());
      }
      take_round(*piece, first, panel_width(walk.input().columns, options), all[input]);
      progress(done, was_saved);
    }
    done = static_cast<double>(walk.stage() + 1) / static_cast<double>(walk.stages().size());
  }
  return all;
}

}  // namespace quantmill
