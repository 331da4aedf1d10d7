#include "quantmill/gguf/model.h"

#include <fmt/core.h>

#include <map>
#include <mutex>
#include <set>

#include "byte_order.h"
#include "name_index.h"

namespace quantmill {
namespace {

Bytes swapped_copy(DType type, const Bytes& stored) {
  std::vector<std::byte> copy(stored.span().begin(), stored.span().end());
  swap_byte_order(type, copy);
  return Bytes(std::move(copy));
}

std::vector<std::string_view> names_of(const std::vector<NamedTensor>& tensors) {
  std::vector<std::string_view> names;
  names.reserve(tensors.size());
  for (const NamedTensor& tensor : tensors) names.emplace_back(tensor.name());
  return names;
}

}  // namespace

Tensor NamedTensor::little_endian(Tensor part) const {
  if (!big_endian_) return part;
  return {type(), part.shape(), swapped_copy(type(), part.bytes())};
}

Tensor NamedTensor::tensor() const { return little_endian(raw_); }

Tensor NamedTensor::rows(std::uint64_t first, std::uint64_t count) const {
  return little_endian(raw_.rows(first, count));
}

Tensor NamedTensor::operator[](std::uint64_t index) const { return little_endian(raw_[index]); }

Bytes NamedTensor::read(std::uint64_t offset, std::uint64_t size) const {
  Bytes part = stored().slice(offset, size);
  if (const std::size_t block = block_bytes(type()); offset % block != 0 || size % block != 0) {
    throw Error(ErrorCode::kBadShape, fmt::format("{} bytes at offset {} are not whole {} blocks",
                                                  size, offset, type_name(type())));
  }
  if (!big_endian_) return part;
  return swapped_copy(type(), part);
}

struct Model::State {
  Metadata metadata;
  std::vector<NamedTensor> tensors;
  std::vector<Shard> shards;
  NameIndex index;
  /// The tensors by the start of their names, such as "blk.7.". It is made on first use.
  mutable std::map<std::string_view, std::vector<const NamedTensor*>> layers = {};
  mutable std::once_flag has_layers = {};
};

Model::Model(Metadata metadata, std::vector<NamedTensor> tensors, std::vector<Shard> shards) {
  if (shards.empty()) {
    for (NamedTensor& tensor : tensors) tensor.offset_ = tensor.shard_ = 0;
  }
  // Moving the vector below leaves the tensors, and so their names, where they are.
  NameIndex index(names_of(tensors));
  if (const auto places = index.repeated()) {
    const NamedTensor& first = tensors[places->first];
    const NamedTensor& second = tensors[places->second];
    const Error twice(ErrorCode::kMalformed,
                      fmt::format("tensor \"{}\" appears twice", first.name()));
    if (shards.empty()) throw Error(twice);
    if (first.shard() == second.shard()) throw twice.within(shards[first.shard()].name);
    throw Error(ErrorCode::kShardSet,
                fmt::format("{}: this shard belongs to another set: tensor \"{}\" is already in {}",
                            shards[second.shard()].name, first.name(), shards[first.shard()].name));
  }
  state_.reset(
      new State{std::move(metadata), std::move(tensors), std::move(shards), std::move(index)});
}

Model::Model(Metadata metadata, std::vector<NamedTensor> tensors)
    : Model(std::move(metadata), std::move(tensors), {}) {}

const Metadata& Model::metadata() const noexcept { return state_->metadata; }
std::span<const NamedTensor> Model::tensors() const noexcept { return state_->tensors; }
std::span<const Shard> Model::shards() const noexcept { return state_->shards; }

std::vector<const Mapping*> Model::mappings() const {
  std::vector<const Mapping*> result;
  std::set<const Mapping*> seen{nullptr};
  const auto add = [&](const Bytes& bytes) {
    if (seen.insert(bytes.mapping()).second) result.push_back(bytes.mapping());
  };
  for (const Shard& shard : shards()) add(shard.bytes);
  for (const NamedTensor& tensor : tensors()) add(tensor.stored());
  return result;
}

const NamedTensor* Model::find(std::string_view name) const noexcept {
  const std::optional<std::size_t> place = state_->index.find(name);
  return place ? &state_->tensors[*place] : nullptr;
}

const NamedTensor& Model::at(std::string_view name) const {
  if (const NamedTensor* tensor = find(name)) return *tensor;
  throw Error(ErrorCode::kNotFound, fmt::format("there is no tensor \"{}\"", name));
}

std::vector<NamedTensor> Model::layer(std::size_t number) const {
  constexpr std::string_view kStart = "blk.";
  std::call_once(state_->has_layers, [&] {
    state_->layers.clear();  // An earlier call may have run out of memory.
    for (const NamedTensor& tensor : tensors()) {
      const std::string_view name = tensor.name();
      if (!name.starts_with(kStart)) continue;
      state_->layers[name.substr(0, name.find('.', kStart.size()) + 1)].push_back(&tensor);
    }
  });
  std::vector<NamedTensor> result;
  const auto found = state_->layers.find(fmt::format("{}{}.", kStart, number));
  if (found == state_->layers.end()) return result;
  for (const NamedTensor* tensor : found->second) result.push_back(*tensor);
  return result;
}

}  // namespace quantmill
