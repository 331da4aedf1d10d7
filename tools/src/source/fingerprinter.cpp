#include "quantmill/tools/source/fingerprinter.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <bit>
#include <unordered_map>

#include "quantmill/os/file.h"

namespace quantmill {

struct Fingerprinter::State {
  XXH3_state_t hash{};
  std::unordered_map<const Mapping*, std::int64_t> change_times;
};

Fingerprinter::Fingerprinter() : state_(std::make_unique<State>()) {
  XXH3_128bits_reset(&state_->hash);
}

Fingerprinter::~Fingerprinter() = default;

void Fingerprinter::add_content(std::span<const std::byte> bytes) {
  const std::uint64_t size = bytes.size();
  XXH3_128bits_update(&state_->hash, &size, sizeof size);
  XXH3_128bits_update(&state_->hash, bytes.data(), size);
}

void Fingerprinter::add_stored(const Bytes& bytes) {
  const Mapping* file = bytes.mapping();
  if (file == nullptr) return add_content(bytes.span());
  const auto [changed, is_new] = state_->change_times.try_emplace(file);
  if (is_new) changed->second = change_time_ns(file->path());
  // The device is left out, since each host numbers a network mount in its own way.
  add_numbers(file->stamp().inode, file->stamp().size, file->stamp().modified_ns, changed->second,
              bytes.data() - file->span().data(), bytes.size());
}

void Fingerprinter::add_source(const TensorSource& source) {
  add_numbers(source.type());
  add_content(std::as_bytes(source.shape().dims()));
  source.add_to(*this);
}

Fingerprint Fingerprinter::result() const {
  return std::bit_cast<Fingerprint>(XXH3_128bits_digest(&state_->hash));
}

std::uint64_t checksum_of(std::span<const std::byte> bytes) noexcept {
  return XXH3_64bits(bytes.data(), bytes.size()) | 1;
}

}  // namespace quantmill
