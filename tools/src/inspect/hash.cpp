#include "quantmill/tools/hash.h"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/hex.hpp>
#include <memory>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "inspect/stretches.h"
#include "quantmill/gguf/shards.h"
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
    sha_.reset(EVP_MD_CTX_new());
    const EVP_MD* method = kind == HashKind::kSha256 ? EVP_sha256() : EVP_sha1();
    check(sha_ ? EVP_DigestInit_ex(sha_.get(), method, nullptr) : 0);
    if (kind != HashKind::kUuid) return;
    check(EVP_DigestUpdate(sha_.get(), kUuidNamespace.data(), kUuidNamespace.size()));
  }

  void add(std::span<const std::byte> bytes) {
    if (sha_) return check(EVP_DigestUpdate(sha_.get(), bytes.data(), bytes.size()));
    XXH64_update(&xxh64_, bytes.data(), bytes.size());
  }

  TensorHash finish(std::optional<std::string> tensor) {
    return {kind_, std::move(tensor),
            sha_ ? finish_sha() : fmt::format("{:016x}", XXH64_digest(&xxh64_))};
  }

 private:
  void check(int status) const {
    if (status == 1) return;
    throw Error(ErrorCode::kUnsupported,
                fmt::format("OpenSSL cannot compute {}", hash_name(kind_)));
  }

  std::string finish_sha() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> bytes{};
    unsigned size = 0;
    check(EVP_DigestFinal_ex(sha_.get(), bytes.data(), &size));
    if (kind_ == HashKind::kUuid) {  // RFC 4122: 16 bytes, with the version and the variant.
      size = 16;
      bytes[6] = (bytes[6] & 0x0F) | 0x50;
      bytes[8] = (bytes[8] & 0x3F) | 0x80;
    }
    std::string hex;
    boost::algorithm::hex_lower(bytes.data(), bytes.data() + size, std::back_inserter(hex));
    if (kind_ == HashKind::kUuid) {
      for (const std::size_t dash : {8, 13, 18, 23}) hex.insert(dash, 1, '-');
    }
    return hex;
  }

  HashKind kind_;
  XXH64_state_t xxh64_{};
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> sha_{nullptr, EVP_MD_CTX_free};
};

/// Some megabytes of a model's tensors, one after another.
struct HashBatch {
  static constexpr std::uint64_t kBytes = 8 << 20;

  struct Part {
    const NamedTensor* tensor;
    std::uint64_t first;  ///< Of its values.
    std::span<std::byte> blocks;
    bool is_last;
  };

  Bytes buffer = Bytes::allocate(kBytes);
  std::vector<Part> parts;
};

/// Cuts tensors into batches, without reading them.
class HashBatcher {
 public:
  explicit HashBatcher(std::span<const NamedTensor* const> tensors) : left_(tensors) {}

  /// The batch has no parts once all tensors are through.
  void plan(HashBatch& batch) {
    constexpr std::uint64_t kPartBytes = 1 << 20;
    batch.parts.clear();
    for (std::span room = batch.buffer.writable(); !left_.empty() && room.size() >= kPartBytes;) {
      const DType type = left_.front()->type();
      const std::uint64_t rest = left_.front()->shape().elements() - first_;
      const std::uint64_t count =
          std::min(rest, kPartBytes / block_bytes(type) * block_values(type));
      batch.parts.push_back(
          {left_.front(), first_, room.first(byte_size(type, count)), count == rest});
      // Floats are read only to where they are aligned.
      room = room.subspan((byte_size(type, count) + 63) / 64 * 64);
      first_ = count == rest ? 0 : first_ + count;
      if (count == rest) left_ = left_.subspan(1);
    }
  }

 private:
  std::span<const NamedTensor* const> left_;
  std::uint64_t first_ = 0;
};

/// The hashes of one algorithm: that of the whole model, or that of each tensor in turn.
struct HashStream {
  HashKind kind;
  bool per_tensor;
  Hasher hasher{kind};
  std::vector<TensorHash> finished = {};

  void add(const HashBatch& batch) {
    for (const HashBatch::Part& part : batch.parts) {
      hasher.add(part.blocks);
      if (!per_tensor || !part.is_last) continue;
      finished.push_back(hasher.finish(part.tensor->name()));
      hasher = Hasher(kind);
    }
  }
};

/// A stream cannot be divided among threads, so the others read the next batch meanwhile.
void feed_streams(std::span<const NamedTensor* const> tensors, std::span<HashStream> streams) {
  HashBatcher batcher(tensors);
  ReaderPool readers;
  HashBatch read;
  HashBatch next;
  for (batcher.plan(next); !read.parts.empty() || !next.parts.empty(); batcher.plan(next)) {
    readers.parallel_for(streams.size() + next.parts.size(), 0,
                         [&](std::size_t i, SourceReader& reader) {
                           if (i < streams.size()) return streams[i].add(read);
                           const HashBatch::Part& part = next.parts[i - streams.size()];
                           stored(*part.tensor)->read(part.first, part.blocks, reader);
                         });
    std::swap(read, next);
  }
}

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
                                     bool per_tensor) {
  std::vector<HashStream> streams;
  for (const HashKind kind : kinds) {
    streams.push_back({kind, false});
    if (per_tensor && kind != HashKind::kUuid) streams.push_back({kind, true});
  }
  const std::vector<const NamedTensor*> tensors = unsplit_order(model);
  feed_streams(tensors, streams);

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
