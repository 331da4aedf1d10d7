// A model: metadata and named tensors, read from a file, a shard set or memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "quantmill/gguf/metadata.h"
#include "quantmill/tensor/mapping.h"
#include "quantmill/tensor/tensor.h"

namespace quantmill {

/// A tensor of a model, with its name and place. Copies keep the bytes alive.
///
/// All but stored() give little-endian data. It is a view of the file, unless the
/// file is big-endian: then each call makes a swapped copy of just the part that it asks for.
class NamedTensor {
 public:
  NamedTensor(std::string name, Tensor tensor) : name_(std::move(name)), raw_(std::move(tensor)) {}

  const std::string& name() const noexcept { return name_; }
  DType type() const noexcept { return raw_.type(); }
  const Shape& shape() const noexcept { return raw_.shape(); }
  std::uint64_t byte_size() const noexcept { return raw_.bytes().size(); }
  /// Its place in Model::shards(), and its first byte in that shard. Both are 0 without a shard.
  std::size_t shard() const noexcept { return shard_; }
  std::uint64_t offset() const noexcept { return offset_; }

  Tensor tensor() const;
  /// As Tensor::rows().
  Tensor rows(std::uint64_t first, std::uint64_t count) const;
  /// As Tensor::operator[](): an expert of a stack, or a row of a matrix.
  Tensor operator[](std::uint64_t index) const;
  /// `size` bytes from `offset` on. Throws kOutOfRange, and kBadShape unless they are whole blocks.
  Bytes read(std::uint64_t offset, std::uint64_t size) const;

  /// The bytes as they lie in the file, in its byte order: what page hints are to be given.
  const Bytes& stored() const noexcept { return raw_.bytes(); }
  bool big_endian() const noexcept { return big_endian_; }

 private:
  friend class Model;
  friend class ShardReader;

  Tensor little_endian(Tensor part) const;

  std::string name_;
  Tensor raw_;
  std::uint64_t offset_ = 0;
  std::uint32_t shard_ = 0;
  bool big_endian_ = false;
};

/// One GGUF file of a model.
struct Shard {
  std::string name;  ///< Its path, or "buffer": what messages call it.
  Bytes bytes;       ///< From its magic number on.
  std::uint32_t version = 0;
  bool big_endian = false;
  std::uint64_t alignment = 0;
  std::uint64_t data_offset = 0;  ///< Where the header and its padding end.
  Metadata metadata;
  std::size_t first_tensor = 0;  ///< Its run of Model::tensors().
  std::size_t tensor_count = 0;
};

/// An immutable, cheap value that many threads may use. Opening reads only headers, and checks
/// every count, size and offset, so it is safe on untrusted input. It throws an Error that names
/// the file and the cause. A mapped file must not be changed in place or shortened while it is in
/// use.
class Model {
 public:
  /// A file, or the whole shard set that it is any one of.
  static Model open(const std::filesystem::path& path);
  /// A model inside a larger file: `size` bytes from `offset` on, or all the rest.
  static Model open_at(const std::filesystem::path& path, std::uint64_t offset,
                       std::optional<std::uint64_t> size = std::nullopt);
  /// One file alone, even if it is a shard of a set.
  static Model open_shard(const std::filesystem::path& path);
  /// A model in memory. Nothing is copied.
  static Model from_bytes(const Bytes& bytes) { return from_shards({&bytes, 1}); }
  /// A shard set in memory, in order.
  static Model from_shards(std::span<const Bytes> shards);

  /// A model of these parts, with no shards. Throws kMalformed if a name appears twice.
  Model(Metadata metadata, std::vector<NamedTensor> tensors);

  /// That of the first shard, split keys included.
  const Metadata& metadata() const noexcept;
  /// In the order of the shards and their tables.
  std::span<const NamedTensor> tensors() const noexcept;
  std::span<const Shard> shards() const noexcept;
  /// Each mapped file that holds a shard or a tensor, once.
  std::vector<const Mapping*> mappings() const;

  /// In constant time. Null if there is no such tensor.
  const NamedTensor* find(std::string_view name) const noexcept;
  /// The same, but it throws kNotFound.
  const NamedTensor& at(std::string_view name) const;
  /// The values of a tensor, which may outlive the model. Throws kNotFound.
  Tensor tensor(std::string_view name) const { return at(name).tensor(); }
  /// The tensors whose names begin with "blk.`number`.", in order.
  std::vector<NamedTensor> layer(std::size_t number) const;

 private:
  friend class ShardReader;
  struct State;

  Model(Metadata metadata, std::vector<NamedTensor> tensors, std::vector<Shard> shards);

  std::shared_ptr<const State> state_;
};

}  // namespace quantmill
