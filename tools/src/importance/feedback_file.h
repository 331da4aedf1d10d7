// The companion of an imatrix: its keys and tensors, and reading it.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "quantmill/gguf/model.h"
#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

/// The key that an imatrix and its companion share.
inline constexpr std::string_view kFeedbackIdKey = "quantmill.feedback.id";
/// Version 1 has only carries of F32, and panels of at most 4,096 columns.
inline constexpr std::uint32_t kFeedbackVersion = 2;
inline constexpr std::string_view kFeedbackVersionKey = "quantmill.feedback.version";
inline constexpr std::string_view kFeedbackWeightsKey = "quantmill.feedback.weights";
inline constexpr std::string_view kFeedbackInputsKey = "quantmill.feedback.inputs";

std::string input_part_name(std::size_t input, std::string_view part);
std::string part_name(std::size_t input, std::size_t matrix, std::string_view part);

struct CompanionEntry {
  std::shared_ptr<const MatrixFeedback> feedback;
  /// What takes the place of the imatrix's sums and counts, unless the counts are empty. Neither is
  /// checked beyond its size.
  Bytes sums = {};
  std::vector<float> counts = {};
};

/// Each weight's feedback, after checking all of it. Throws an Error, also if `file` is not the
/// companion of the imatrix with this id.
std::map<std::string, CompanionEntry> read_feedback(const Model& file, std::uint64_t id);

}  // namespace quantmill
