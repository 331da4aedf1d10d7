// The ways to open a model, and the rules that hold a shard set together.
#include <fmt/core.h>

#include "quantmill/gguf/descriptor.h"
#include "quantmill/gguf/model.h"
#include "quantmill/gguf/shards.h"
#include "quantmill/tensor/pages.h"
#include "shard_reader.h"

namespace quantmill {
namespace {

namespace fs = std::filesystem;

/// What a file's split keys say of it.
struct SplitClaim {
  std::size_t index = 0;
  std::size_t count = 1;
  std::optional<std::uint64_t> total_tensors;
};

[[noreturn]] void refuse_set(std::string_view file, std::string_view cause) {
  throw Error(ErrorCode::kShardSet, fmt::format("{}: {}", file, cause));
}

SplitClaim claim_of(const Shard& shard) {
  try {
    const Metadata& keys = shard.metadata;
    const std::size_t count = keys.get<std::uint16_t>(kSplitCountKey).value_or(0);
    // llama-gguf-split leaves the other keys in a merged file, and sets the count to 0.
    if (count <= 1) return {};
    const std::optional index = keys.get<std::uint16_t>(kSplitIndexKey);
    if (!index || *index >= count) {
      throw Error(ErrorCode::kMalformed, fmt::format("{} is {}, so {} must be a number below that",
                                                     kSplitCountKey, count, kSplitIndexKey));
    }
    return {*index, count, keys.get<std::uint64_t>(kSplitTensorsKey)};
  } catch (const Error& error) {
    throw Error(ErrorCode::kMalformed, error.what()).within(shard.name);
  }
}

/// Throws unless the shard that was read last is the next one of a set of `count`.
void check_member(const ShardReader& reader, std::size_t count) {
  const Shard& first = reader.shards().front();
  const Shard& shard = reader.shards().back();
  const std::size_t index = reader.shards().size() - 1;
  const SplitClaim claim = claim_of(shard);
  if (claim.index != index || claim.count != count) {
    refuse_set(shard.name,
               fmt::format("expected shard {} of {}, but its keys say that it is {} of {}",
                           index + 1, count, claim.index + 1, claim.count));
  }
  const std::optional total = claim_of(first).total_tensors;
  if (total && claim.total_tensors && *total != *claim.total_tensors) {
    refuse_set(shard.name,
               fmt::format("this shard belongs to another model, of {} tensors; that of {} has {}",
                           *claim.total_tensors, first.name, *total));
  }
  // Most writers put these keys in the first shard only, but where they recur they must agree.
  for (const std::string_view key : {"general.architecture", "general.uuid"}) {
    const Value* expected = first.metadata.find(key);
    const Value* found = shard.metadata.find(key);
    if (expected == nullptr || found == nullptr || *expected == *found) continue;
    refuse_set(shard.name, fmt::format("this shard belongs to another model: its {} is {}, not {}",
                                       key, found->to_string(), expected->to_string()));
  }
}

Model finish_set(ShardReader&& reader) {
  const std::optional total = claim_of(reader.shards().front()).total_tensors;
  Model model = std::move(reader).finish();
  if (total && *total != model.tensors().size()) {
    refuse_set(model.shards().front().name,
               fmt::format("expected {} tensors, but the shards hold {}: one of them belongs to "
                           "another set",
                           *total, model.tensors().size()));
  }
  return model;
}

/// The name from which the other shards' names follow: `path`, or else the target of that link.
ShardName name_in_set(const fs::path& path, const SplitClaim& claim) {
  std::error_code ignored;
  for (const fs::path& candidate : {path, fs::canonical(path, ignored)}) {
    const std::optional<ShardName> name = ShardName::parse(candidate);
    if (name && name->index == claim.index && name->count == claim.count) return *name;
  }
  refuse_set(path.string(),
             fmt::format("this is shard {} of {}, so its name is expected to end in \"{}\"; the "
                         "others cannot be found from this one",
                         claim.index + 1, claim.count,
                         ShardName{"", claim.index, claim.count}.path().string()));
}

/// Throws unless all shards are there, naming the first that is not.
void check_present(const fs::path& opened, ShardName name) {
  fs::path first_missing;
  std::size_t missing = 0;
  for (name.index = 0; name.index < name.count; ++name.index) {
    if (!FileStamp::of(name.path()) && missing++ == 0) first_missing = name.path();
  }
  if (missing == 0) return;
  refuse_set(opened.string(),
             fmt::format("{} of its {} shards {} missing{} {}", missing, name.count,
                         missing == 1 ? "is" : "are", missing == 1 ? ":" : ", the first being",
                         first_missing.string()));
}

/// A model that must be whole in these bytes, since there is no name to find other shards by.
Model open_whole(std::string name, const Bytes& bytes) {
  ShardReader reader;
  const Shard& shard = reader.read(std::move(name), bytes);
  if (const SplitClaim claim = claim_of(shard); claim.count > 1) {
    refuse_set(shard.name, fmt::format("this is only shard {} of {}, and the others are missing",
                                       claim.index + 1, claim.count));
  }
  return std::move(reader).finish();
}

Model open_part(const Bytes& file, const fs::path& path, std::uint64_t offset,
                std::optional<std::uint64_t> size) {
  std::string name = fmt::format("{} at byte {}", path.string(), offset);
  if (offset > file.size() || size.value_or(0) > file.size() - offset) {
    throw Error(ErrorCode::kOutOfRange,
                fmt::format("{}: the file has only {} bytes", name, file.size()));
  }
  return open_whole(std::move(name), file.slice(offset, size.value_or(file.size() - offset)));
}

}  // namespace

Model Model::open_shard(const fs::path& path) {
  ShardReader reader;
  reader.read(path.string(), map_file(path));
  return std::move(reader).finish();
}

Model Model::open(const fs::path& path) {
  Model given = open_shard(path);
  const SplitClaim claim = claim_of(given.shards().front());
  if (claim.count == 1) return given;

  ShardName name = name_in_set(path, claim);
  check_present(path, name);
  ShardReader reader;
  for (name.index = 0; name.index < name.count; ++name.index) {
    const fs::path file = name.path();
    const Shard& shard = reader.read(
        file.string(), name.index == claim.index ? given.shards().front().bytes : map_file(file));
    check_member(reader, name.count);
    // Nothing reads a later header again, and a set may have thousands.
    if (name.index > 0) release_pages_around(shard.bytes.slice(0, 1));
  }
  return finish_set(std::move(reader));
}

Model Model::open_at(const fs::path& path, std::uint64_t offset,
                     std::optional<std::uint64_t> size) {
  return open_part(map_file(path), path, offset, size);
}

Model open_descriptor(int descriptor, std::uint64_t offset, std::optional<std::uint64_t> size) {
  const auto file = std::make_shared<const Mapping>(descriptor);
  return open_part(Bytes(file), file->path(), offset, size);
}

Model Model::from_shards(std::span<const Bytes> shards) {
  if (shards.empty()) throw Error(ErrorCode::kInvalidArgument, "a model needs at least one shard");
  if (shards.size() == 1) return open_whole("buffer", shards.front());
  ShardReader reader;
  for (const Bytes& bytes : shards) {
    reader.read(fmt::format("buffer {}", reader.shards().size() + 1), bytes);
    check_member(reader, shards.size());
  }
  return finish_set(std::move(reader));
}

}  // namespace quantmill
