#include "run/fingerprint.h"

#include "quantmill/os/program.h"

namespace quantmill {

Fingerprint fingerprint_of(const Plan& plan, const Output& output) {
  Fingerprinter fingerprinter;
  fingerprinter.add_content(build_id());
  fingerprinter.add_numbers(plan.effort, plan.require_finite, output.files.size(),
                            output.tensors.size());
  for (const PlannedFile& file : output.files) {
    fingerprinter.add_content(file.header());
    fingerprinter.add_numbers(file.bytes);
  }
  for (const PlannedTensor& tensor : output.tensors) {
    fingerprinter.add_source(*tensor.source.values);
    fingerprinter.add_numbers(tensor.type, tensor.file, tensor.offset,
                              tensor.importance != nullptr);
    if (tensor.importance) {
      fingerprinter.add_stored(tensor.importance->sums);
      if (const auto& feedback = tensor.importance->feedback) {
        for (const std::optional<StoredFeedback>& stored : *feedback) {
          if (stored) fingerprinter.add_stored(stored->carry.bytes());
        }
      }
      fingerprinter.add_content(std::as_bytes(std::span(tensor.importance->counts)));
    }
  }
  return fingerprinter.result();
}

}  // namespace quantmill
