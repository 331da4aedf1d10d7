#include "quantmill/gguf/shards.h"

#include <fmt/core.h>

#include <charconv>

#include <algorithm>
#include "encoding.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/gguf/limits.h"
#include "quantmill/tensor/text.h"

namespace quantmill {

std::optional<ShardName> ShardName::parse(const std::filesystem::path& path) {
  constexpr std::size_t kSuffixBytes = std::string_view("-00001-of-00002.gguf").size();
  const std::string name_text = path.string();
  const std::string_view text = name_text;
  if (text.size() < kSuffixBytes) return std::nullopt;
  const std::string_view suffix = text.substr(text.size() - kSuffixBytes);
  const auto number_at = [&](std::size_t at) {
    std::size_t number = 0;
    std::from_chars(&suffix[at], &suffix[at + 5], number);
    return number;
  };
  const ShardName name{std::string(text.substr(0, text.size() - kSuffixBytes)), number_at(1) - 1,
                       number_at(10), std::string(suffix.substr(15))};
  // Writing the name again checks its digits and dashes.
  if (name.index >= name.count || !equal_ignoring_case(name.extension, ".gguf") ||
      name.path().string() != text) {
    return std::nullopt;
  }
  return name;
}

std::filesystem::path ShardName::path() const {
  return fmt::format("{}-{:05}-of-{:05}{}", prefix, index + 1, count, extension);
}

Metadata without_split_keys(Metadata metadata) {
  for (const std::string_view key : kSplitKeys) metadata.erase(key);
  return metadata;
}

std::vector<const NamedTensor*> unsplit_order(const Model& model) {
  const std::span tensors = model.tensors();
  std::vector<const NamedTensor*> order;
  order.reserve(tensors.size());
  for (const NamedTensor& tensor : tensors) order.push_back(&tensor);
  const Value* record = model.metadata().find(kSplitOrderKey);
  if (record != nullptr && record->type_name() == "u32[]" && record->size() == order.size()) {
    const auto earlier = record->to_vector<std::uint32_t>();
    std::ranges::stable_sort(order, {},
                             [&](const NamedTensor* t) { return earlier[t - tensors.data()]; });
  }
  return order;
}

std::filesystem::path shard_prefix(std::filesystem::path file) {
  return equal_ignoring_case(file.extension().string(), ".gguf") ? file.replace_extension() : file;
}

Metadata shard_metadata(const Metadata& model, std::size_t index, std::size_t count,
                        std::size_t total_tensors) {
  check_limit("the number of shards", count, limits::kShards);
  check_limit("the number of tensors", total_tensors, limits::kTensors);
  if (index >= count) {
    throw Error(ErrorCode::kOutOfRange,
                fmt::format("there is no shard {} of {}", index + 1, count));
  }
  Metadata metadata;
  if (index == 0) {
    metadata = model;
    for (const std::string_view key : kSplitKeys) {
      if (key != kSplitOrderKey) metadata.erase(key);
    }
  } else if (const Value* alignment = model.find(kAlignmentKey)) {
    metadata.set(kAlignmentKey, *alignment);
  }
  // In the order and with the types that llama-gguf-split writes.
  metadata.set(kSplitIndexKey, static_cast<std::uint16_t>(index));
  metadata.set(kSplitTensorsKey, static_cast<std::int32_t>(total_tensors));
  metadata.set(kSplitCountKey, static_cast<std::uint16_t>(count));
  return metadata;
}

}  // namespace quantmill
