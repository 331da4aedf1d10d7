// Reading the companion of an imatrix.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "quantmill/tools/importance/imatrix.h"

namespace quantmill {

/// The key that an imatrix and its companion share.
inline constexpr std::string_view kFeedbackIdKey = "quantmill.feedback.id";

/// Each weight's feedback, after checking all of it. Throws an Error that names the file, also if
/// it is not the companion of the imatrix with this id.
std::map<std::string, std::shared_ptr<const MatrixFeedback>> read_feedback(
    const std::filesystem::path& path, std::uint64_t id);

}  // namespace quantmill
