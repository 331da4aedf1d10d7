#include "view/calibration_view.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "console/console.h"
#include "quantmill/tensor/text.h"
#include "view/json.h"

namespace quantmill::cli {
namespace {

constexpr std::string_view kWhyUnreached = "llama.cpp never multiplied by it";

void print_matrices_without(std::string_view what, std::span<const std::string> names,
                            std::string_view why) {
  constexpr std::size_t kNamed = 2;
  if (names.empty()) return;
  const std::span first = names.first(std::min(names.size(), kNamed));
  fmt::print("  {} without {} ({}): {}{}\n", names.size(), what, why,
             printable(fmt::format("{}", fmt::join(first, ", "))),
             names.size() > kNamed ? ", ..." : "");
}

}  // namespace

void print_calibration(const Invocation& invocation, const CalibrationSummary& summary) {
  if (console_mode().quiet) return;
  fmt::print(
      "Calibrated on {}{} tokens of the model's own text{}.\n",
      summary.text_tokens > 0 ? fmt::format("{} tokens of text and ", summary.text_tokens) : "",
      summary.own_tokens,
      summary.resumed_tokens > 0
          ? fmt::format(", with {} from an earlier run", summary.resumed_tokens)
          : "");
  if (summary.measured_tensors > 0) {
    fmt::print("Measured what {} tensors lose; together they lose {:.2f} times their sum.\n",
               summary.measured_tensors, summary.additivity);
  }
  if (summary.matrices > 0)
    fmt::print("{} of {} matrices have error feedback.\n",
               summary.matrices - summary.without_feedback.size(), summary.matrices);
  std::map<std::string, std::vector<std::string>> by_cause;
  for (const CalibrationSummary::Matrix& matrix : summary.without_feedback) {
    by_cause[matrix.why].push_back(
        matrix.index ? fmt::format("{}[{}]", matrix.tensor, *matrix.index) : matrix.tensor);
  }
  for (const auto& [why, names] : by_cause)
    print_matrices_without("feedback", names, invocation.with_flags(why));
  print_matrices_without("importance", summary.unreached, kWhyUnreached);
}

JsonAddition calibration_json(const Invocation& invocation, const CalibrationSummary& summary) {
  return [&](Json& whole) {
    Json without_feedback = Json::array();
    for (const CalibrationSummary::Matrix& matrix : summary.without_feedback) {
      without_feedback.push_back({{"tensor", matrix.tensor},
                                  {"index", matrix.index ? Json(*matrix.index) : Json()},
                                  {"why", invocation.with_flags(matrix.why)}});
    }
    Json unreached = Json::array();
    for (const std::string& tensor : summary.unreached)
      unreached.push_back({{"tensor", tensor}, {"why", kWhyUnreached}});
    whole["calibration"] = {
        {"text_tokens", summary.text_tokens},
        {"own_tokens", summary.own_tokens},
        {"resumed_tokens", summary.resumed_tokens},
        {"matrices", summary.matrices},
        {"measured_tensors", summary.measured_tensors},
        {"measured_inside", summary.measured_inside},
        {"additivity", summary.measured_tensors > 0 ? Json(summary.additivity) : Json()},
        {"without_feedback", std::move(without_feedback)},
        {"unreached", std::move(unreached)}};
  };
}

}  // namespace quantmill::cli
