// The companion of an imatrix, with its error feedback.
#include <map>

#include "fuzz.h"
#include "importance/feedback_file.h"
#include "quantmill/tensor/error.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace quantmill;
  std::map<std::string, CompanionEntry> entries;
  try {
    const Model file = Model::from_bytes(fuzz::copy_of(fuzz::text_of(data, size)));
    entries = read_feedback(file, file.metadata().get<std::uint64_t>(kFeedbackIdKey).value_or(0));
  } catch (const Error&) {
    return 0;
  }
  for (const auto& [name, entry] : entries) {
    for (const std::optional<StoredFeedback>& stored : *entry.feedback) {
      if (!stored) continue;
      const HeldFeedback feedback = stored->populated();
      const std::size_t columns = feedback.pivots.size();
      fuzz::expect(feedback.order.size() * Feedback::kGroup == columns &&
                       feedback.carry.size() == Feedback::carry_values(columns, feedback.width),
                   "the arrays are those of one matrix");
      stored->for_encoders().check(columns);
    }
  }
  return 0;
}
