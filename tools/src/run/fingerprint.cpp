#include "run/fingerprint.h"

#include <link.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>

#include "quantmill/os/file.h"

namespace quantmill {
namespace {

class Digest {
 public:
  Digest() { XXH3_128bits_reset(&state_); }

  template <class... Numbers>
  void add_numbers(Numbers... numbers) {
    const std::array values{static_cast<std::uint64_t>(numbers)...};
    XXH3_128bits_update(&state_, values.data(), sizeof values);
  }

  void add_content(std::span<const std::byte> bytes) {
    add_numbers(bytes.size());
    XXH3_128bits_update(&state_, bytes.data(), bytes.size());
  }

  /// Bytes in a file count by their place and the file's state, and so are not read. The device
  /// is left out since each host numbers a network mount in its own way.
  void add_source(const Bytes& bytes) {
    const Mapping* file = bytes.mapping();
    if (file == nullptr) return add_content(bytes.span());
    add_numbers(file->stamp().inode, file->stamp().size, file->stamp().modified_ns,
                change_time_ns(file->path()), bytes.data() - file->span().data(), bytes.size());
  }

  Fingerprint result() const { return std::bit_cast<Fingerprint>(XXH3_128bits_digest(&state_)); }

 private:
  XXH3_state_t state_{};
};

/// Adds the notes of the program or shared library that holds this code. They include the build id,
/// which the linker derives from all of its content.
int add_build_id(dl_phdr_info* object, std::size_t /*size*/, void* digest) {
  const std::span segments(object->dlpi_phdr, object->dlpi_phnum);
  const std::uintptr_t here = reinterpret_cast<std::uintptr_t>(&add_build_id) - object->dlpi_addr;
  const auto holds_here = [&](const auto& segment) {
    return segment.p_type == PT_LOAD && here - segment.p_vaddr < segment.p_memsz;
  };
  if (std::ranges::none_of(segments, holds_here)) return 0;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = std::bit_cast<const std::byte*>(object->dlpi_addr + segment.p_vaddr);
    static_cast<Digest*>(digest)->add_content({notes, segment.p_memsz});
  }
  return 1;
}

}  // namespace

Fingerprint fingerprint_of(const Plan& plan, const Output& output) {
  Digest digest;
  dl_iterate_phdr(add_build_id, &digest);
  digest.add_numbers(plan.effort, plan.require_finite, output.files.size(), output.tensors.size());
  for (const PlannedFile& file : output.files) {
    digest.add_content(file.header());
    digest.add_numbers(file.bytes);
  }
  for (const PlannedTensor& tensor : output.tensors) {
    digest.add_source(tensor.source.stored());
    digest.add_numbers(tensor.source.type(), tensor.shape().row_length(), tensor.type, tensor.file,
                       tensor.offset, tensor.scale.has_value(), tensor.importance != nullptr);
    if (tensor.scale) digest.add_source(tensor.scale->bytes());
    if (tensor.importance) {
      digest.add_source(tensor.importance->sums);
      if (const auto& feedback = tensor.importance->feedback) {
        for (const std::optional<StoredFeedback>& stored : *feedback) {
          if (stored) digest.add_source(stored->carry.bytes());
        }
      }
      digest.add_content(std::as_bytes(std::span(tensor.importance->counts)));
    }
  }
  return digest.result();
}

std::uint64_t checksum_of(std::span<const std::byte> bytes) noexcept {
  return XXH3_64bits(bytes.data(), bytes.size()) | 1;
}

}  // namespace quantmill
