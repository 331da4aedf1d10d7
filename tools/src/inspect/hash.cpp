#include "quantmill/tools/hash.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <optional>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "inspect/pipeline.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/os/sha.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

/// The namespace of llama-gguf-hash's UUIDs: ef001206-dadc-5f6d-a15f-3359e577d4e5.
constexpr std::array<unsigned char, 16> kUuidNamespace = {
    0xef, 0x00, 0x12, 0x06, 0xda, 0xdc, 0x5f, 0x6d, 0xa1, 0x5f, 0x33, 0x59, 0xe5, 0x77, 0xd4, 0xe5};

class Hasher {
 public:
  explicit Hasher(HashKind kind) : kind_(kind) {
    XXH64_reset(&xxh64_, 0);
    if (kind == HashKind::kXxh64) return;
    sha_.emplace(kind == HashKind::kSha256 ? Sha::Kind::kSha256 : Sha::Kind::kSha1);
    if (kind == HashKind::kUuid) add(std::as_bytes(std::span(kUuidNamespace)));
  }

  void add(std::span<const std::byte> bytes) {
    if (sha_) return sha_->add(bytes);
    XXH64_update(&xxh64_, bytes.data(), bytes.size());
  }

  TensorHash finish(std::optional<std::string> tensor) {
    return {kind_, std::move(tensor),
            sha_ ? text_of_sha(sha_->finish()) : fmt::format("{:016x}", XXH64_digest(&xxh64_))};
  }

 private:
  std::string text_of_sha(std::vector<unsigned char> bytes) const {
    if (kind_ == HashKind::kUuid) {  // RFC 4122: 16 bytes, with the version and the variant.
      bytes.resize(16);
      bytes[6] = (bytes[6] & 0x0F) | 0x50;
      bytes[8] = (bytes[8] & 0x3F) | 0x80;
    }
    std::string hex;
    boost::algorithm::hex_lower(bytes, std::back_inserter(hex));
    if (kind_ == HashKind::kUuid) {
      for (const std::size_t dash : {8, 13, 18, 23}) hex.insert(dash, 1, '-');
    }
    return hex;
  }

  HashKind kind_;
  XXH64_state_t xxh64_{};
  std::optional<Sha> sha_;
};

/// The hashes of one algorithm: that of the whole model, or that of each tensor in turn.
struct HashStream {
  HashKind kind;
  bool per_tensor;
  Hasher hasher{kind};
  std::vector<TensorHash> finished = {};

  void add(const TensorPart& part) {
    hasher.add(part.blocks);
    if (!per_tensor || !part.is_last) return;
    finished.push_back(hasher.finish(part.tensor->name()));
    hasher = Hasher(kind);
  }
};

}  // namespace

std::string_view hash_name(HashKind kind) noexcept {
  constexpr std::array kNames{"xxh64", "sha1", "sha256", "uuid"};
  return kNames[static_cast<std::size_t>(kind)];
}

std::string TensorHash::label(std::string_view file) const {
  return printable(tensor ? fmt::format("{}:{}", file, *tensor) : std::string(file));
}

std::string TensorHash::line(std::string_view file) const {
  return fmt::format("{:8}  {}  {}", hash_name(kind), hex, label(file));
}

std::vector<TensorHash> hash_tensors(const Model& model, std::span<const HashKind> kinds,
                                     bool per_tensor, int threads, const ReadProgress& progress) {
  std::vector<HashStream> streams;
  for (const HashKind kind : kinds) {
    streams.push_back({kind, false});
    if (per_tensor && kind != HashKind::kUuid) streams.push_back({kind, true});
  }
  const std::vector<const NamedTensor*> tensors = unsplit_order(model);
  feed_in_order(
      tensors, streams.size(), [&](std::size_t i, const TensorPart& part) { streams[i].add(part); },
      threads, progress);

  std::vector<TensorHash> hashes;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    for (HashStream& stream : streams) {
      if (stream.per_tensor) hashes.push_back(std::move(stream.finished[i]));
    }
  }
  for (HashStream& stream : streams) {
    if (!stream.per_tensor) hashes.push_back(stream.hasher.finish(std::nullopt));
  }
  return hashes;
}

}  // namespace quantmill
