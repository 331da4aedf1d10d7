#include "shard_names.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"

namespace quantmill {

bool is_weights_name(const std::filesystem::path& path) {
  const std::string extension = path.extension().string();
  return equal_ignoring_case(extension, ".safetensors") || equal_ignoring_case(extension, ".sft");
}

/// Diffusers puts a variant inside the name: model.safetensors.index.fp16.json.
bool is_index_name(const std::filesystem::path& path) {
  return path.extension() == ".json" &&
         path.filename().string().find(".index.") != std::string::npos &&
         path.filename().string().find(".bin.index.") == std::string::npos;
}

std::optional<NumberedShard> NumberedShard::of(const std::filesystem::path& path) {
  constexpr std::string_view kOf = "-of-";
  const std::string stem = path.stem().string();
  std::string dashed = stem;
  std::ranges::replace(dashed, '_', '-');
  const std::size_t of = dashed.rfind(kOf);
  if (!is_weights_name(path) || of == std::string::npos || of == 0) return std::nullopt;
  const std::size_t start = stem.find_last_not_of("0123456789", of - 1) + 1;
  if (start > 0 && dashed[start - 1] != '-' && dashed[start - 1] != '.') return std::nullopt;

  NumberedShard shard{{stem.substr(0, start), ""}};
  const char* end = stem.data() + stem.size();
  const auto number = std::from_chars(stem.data() + start, end, shard.number);
  const auto count = std::from_chars(stem.data() + of + kOf.size(), end, shard.family.count);
  if (number.ec != std::errc() || count.ec != std::errc()) return std::nullopt;
  if (count.ptr != end && *count.ptr != '.') return std::nullopt;
  shard.family.variant.assign(count.ptr, end);
  return shard;
}

ShardSet shards_by_name(const NumberedShard::Family& family, const std::set<std::string>& entries) {
  const auto number_of = [&](const std::filesystem::path& name) -> std::optional<std::uint64_t> {
    const std::optional<NumberedShard> shard = NumberedShard::of(name);
    return shard && shard->family == family ? std::optional(shard->number) : std::nullopt;
  };
  ShardSet shards;
  std::set<std::uint64_t> numbers;
  for (const std::string& name : entries) {
    const std::optional<std::uint64_t> number = number_of(name);
    if (!number) continue;
    if (*number > family.count) {
      throw Error(ErrorCode::kShardSet,
                  fmt::format("{} cannot be one of {} shards", name, family.count));
    }
    numbers.insert(*number);
    shards.names.insert(name);
  }
  // Downloaders add an ending, such as ".part", until a file is whole.
  for (const std::string& name : entries) {
    const std::optional<std::uint64_t> number = number_of(std::filesystem::path(name).stem());
    if (number && !numbers.contains(*number)) {
      throw Error(ErrorCode::kShardSet,
                  fmt::format("shard number {} is missing; there is only {}", *number, name));
    }
  }

  std::uint64_t missing = 1;
  while (numbers.contains(missing)) ++missing;
  if (missing > family.count) return shards;
  if (missing == family.count && numbers.contains(0)) {
    shards.doubt = fmt::format(
        "the shards count from 0 to {} and have no index; if the model also has a shard number "
        "{}, its tensors are missing",
        missing - 1, missing);
    return shards;
  }
  const bool has_both_ends = numbers.contains(0) && numbers.contains(family.count);
  throw Error(
      ErrorCode::kShardSet,
      fmt::format("only {} of this model's {} shards are in the folder; number {} is missing",
                  numbers.size(), family.count + (has_both_ends ? 1 : 0), missing));
}

}  // namespace quantmill
