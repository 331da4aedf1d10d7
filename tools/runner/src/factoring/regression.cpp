#include "factoring/regression.h"

#include <algorithm>

#include "linear_algebra.h"
#include "quantmill/quant/parallel.h"

namespace quantmill {
namespace {

constexpr std::size_t kRowsRegressedAtOnce = 512;
constexpr std::size_t kMostTargetsOfTask = 512;

}  // namespace

Regression::Regression(const Moments& moments, double damping, int threads) : moments_(moments) {
  for (const Panel& panel : moments.panels()) {
    const double unit = panel.median();
    solvers_.push_back({unit, unit > 0 ? panel.factor(unit, damping, threads) : std::nullopt});
  }
}

std::vector<float> Regression::fit(std::span<const WeightedRow> rows, std::size_t targets,
                                   const TargetOfRow& target_of, int threads) const {
  const std::size_t columns = moments_.columns();
  const auto sharers = static_cast<std::size_t>(threads);
  const std::size_t tasks =
      (targets + kMostTargetsOfTask * sharers - 1) / (kMostTargetsOfTask * sharers) * sharers;
  const auto top_of = [&](std::size_t task) { return targets * task / tasks; };
  std::vector<float> result(targets * columns);
  std::vector<float> inputs;
  std::vector<float> wanted;
  for (std::size_t i = 0; i < solvers_.size(); ++i) {
    const Panel& panel = moments_.panels()[i];
    const Solver& solver = solvers_[i];
    if (!solver.factor) continue;
    const std::size_t size = panel.size();
    std::vector<float> sums(targets * size);
    for (std::size_t done = 0; done < rows.size(); done += kRowsRegressedAtOnce) {
      const std::size_t count = std::min(kRowsRegressedAtOnce, rows.size() - done);
      inputs.resize(count * size);
      wanted.resize(count * targets);
      panel.gather(rows.subspan(done, count), inputs, threads);
      parallel_for(count, threads, [&](std::size_t row) {
        const std::span target = std::span(wanted).subspan(row * targets, targets);
        target_of(done + row, target);
        const auto factor = static_cast<float>(rows[done + row].factor / solver.unit);
        for (float& value : target) value *= factor;
      });
      parallel_for(tasks, threads, [&](std::size_t task) {
        const std::size_t top = top_of(task);
        add_outer_products({inputs.data(), count, size, size},
                           {wanted.data() + top, count, top_of(task + 1) - top, targets},
                           sums.data() + top * size, size);
      });
    }
    parallel_for(tasks, threads, [&](std::size_t task) {
      const std::size_t top = top_of(task);
      const std::span part = std::span(sums).subspan(top * size, (top_of(task + 1) - top) * size);
      solve_triangle(solver.factor->values(), size, part);
      solve_transposed_triangle(solver.factor->values(), size, part);
      for (std::size_t row = top; row < top_of(task + 1); ++row) {
        for (std::size_t j = 0; j < size; ++j)
          result[row * columns + panel.first + j] = sums[row * size + panel.places[j]];
      }
    });
  }
  return result;
}

}  // namespace quantmill
