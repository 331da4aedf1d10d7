#include "run/fingerprint.h"

#include <link.h>

#include <algorithm>
#include <bit>

namespace quantmill {
namespace {

/// Adds the notes of the program or shared library that holds this code. They include the build id,
/// which the linker derives from all of its content.
int add_build_id(dl_phdr_info* object, std::size_t /*size*/, void* fingerprinter) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const std::uintptr_t here = reinterpret_cast<std::uintptr_t>(&add_build_id) - object->dlpi_addr;
  const auto holds_here = [&](const auto& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_here)) return 0;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = std::bit_cast<const std::byte*>(object->dlpi_addr + segment.p_vaddr);
    static_cast<Fingerprinter*>(fingerprinter)->add_content({notes, segment.p_memsz});
  }
  return 1;
}

}  // namespace

Fingerprint fingerprint_of(const Plan& plan, const Output& output) {
  Fingerprinter fingerprinter;
  dl_iterate_phdr(add_build_id, &fingerprinter);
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
