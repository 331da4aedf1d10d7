#include "shard_reader.h"

#include <fmt/core.h>

#include <limits>

#include "byte_order.h"
#include "diagnosis.h"
#include "quantmill/gguf/layout.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

/// One row of a file's table of tensors.
struct TableRow {
  std::string_view name;
  DType type = DType::F32;
  Shape shape;
  std::uint64_t offset = 0;  ///< From the start of the data part.
  std::uint64_t size = 0;

  std::uint64_t end() const noexcept { return offset + size; }
};

/// Checks the magic number and the version, and notes the version and byte order in `shard`.
Dialect read_version(Shard& shard) {
  if (!as_text(shard.bytes.span()).starts_with(kGgufMagic)) {
    throw refusal_of_format(shard.bytes.span());
  }
  Cursor cursor(shard.bytes);
  cursor.take(kGgufMagic.size());
  const auto stored = cursor.number<std::uint32_t>();
  // No flag marks a big-endian file, but its version has the small number in the high half.
  shard.big_endian = stored != 0 && stored % 0x10000 == 0;
  shard.version = shard.big_endian ? __builtin_bswap32(stored) : stored;
  if (shard.version == 0 || shard.version > kGgufVersion) {
    throw Error(ErrorCode::kUnsupported,
                fmt::format("GGUF version {} is not supported; quantmill reads versions 1 to {}",
                            shard.version, kGgufVersion));
  }
  return {shard.big_endian, shard.version == 1};
}

Metadata read_metadata(Cursor& cursor, std::uint64_t count) {
  Metadata metadata;
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::string_view key = cursor.string("the length of a key", limits::kKeyBytes);
    try {
      metadata.set(key, cursor.value(cursor.value_type()));
    } catch (const Error& error) {
      throw error.within(fmt::format("key \"{}\"", key));
    }
    if (metadata.size() == i) {
      throw Error(ErrorCode::kMalformed, fmt::format("key \"{}\" appears twice", key));
    }
  }
  return metadata;
}

Shape read_shape(Cursor& cursor) {
  const auto rank = cursor.number<std::uint32_t>();
  check_limit("the number of dimensions", rank, Shape::kMaxRank);
  std::array<std::uint64_t, Shape::kMaxRank> dims{};
  for (std::size_t axis = rank; axis > 0; --axis) dims[axis - 1] = cursor.length();
  return Shape(std::span(dims).first(rank));
}

DType read_tensor_type(Cursor& cursor, bool big_endian) {
  const auto id = cursor.number<std::uint32_t>();
  const std::optional<DType> type = type_from_gguf_id(id);
  if (!type) throw refusal_of_type(id);
  if (big_endian && !has_settled_byte_order(*type)) {
    throw Error(
        ErrorCode::kUnsupported,
        fmt::format("the file is big-endian, and {} blocks have no settled byte order there",
                    type_name(*type)));
  }
  return *type;
}

TableRow read_table_row(Cursor& cursor, const Shard& shard) {
  TableRow row;
  row.name = cursor.string("the length of a tensor's name", limits::kNameBytes);
  try {
    row.shape = read_shape(cursor);
    row.type = read_tensor_type(cursor, shard.big_endian);
    row.offset = cursor.number<std::uint64_t>();
    row.size = byte_size(row.type, row.shape);
    if (row.offset > std::numeric_limits<std::int64_t>::max() - row.size) {
      throw Error(ErrorCode::kMalformed,
                  fmt::format("offset {} is beyond the end of any file", row.offset));
    }
    if (row.offset % shard.alignment != 0) {
      throw Error(ErrorCode::kMalformed,
                  fmt::format("offset {} is not a multiple of the file's alignment, {}", row.offset,
                              shard.alignment));
    }
  } catch (const Error& error) {
    throw error.within(fmt::format("tensor \"{}\"", row.name));
  }
  return row;
}

/// Throws if two tensors share a byte, or one ends after the file does.
void check_placement(const std::vector<TableRow>& table, const Shard& shard) {
  std::vector<const TableRow*> rows;
  for (const TableRow& row : table) {
    if (row.size > 0) rows.push_back(&row);
  }
  if (rows.empty()) return;
  std::ranges::stable_sort(rows, {}, &TableRow::offset);
  for (std::size_t i = 1; i < rows.size(); ++i) {
    const TableRow& before = *rows[i - 1];
    if (before.end() <= rows[i]->offset) continue;
    throw Error(
        ErrorCode::kMalformed,
        fmt::format(R"(tensors "{}" and "{}" overlap: the first ends at offset {}, and the )"
                    "second starts at {}{}",
                    before.name, rows[i]->name, before.end(), rows[i]->offset,
                    collision_note(before.type)));
  }
  const TableRow& last = *rows.back();
  const std::uint64_t needed = shard.data_offset + last.end();
  const std::uint64_t present = shard.bytes.size();
  if (needed <= present) return;
  throw Error(ErrorCode::kTruncated,
              fmt::format("the file is cut off: tensor \"{}\" ends at byte {}, but the file has {} "
                          "bytes, so {} bytes ({:.3g}%) are missing{}",
                          last.name, needed, present, needed - present,
                          100 * static_cast<double>(needed - present) / static_cast<double>(needed),
                          // Tensors before it would have overlapped if the type were a fork's.
                          std::ranges::count(table, last.type, &TableRow::type) == 1
                              ? collision_note(last.type)
                              : ""));
}

}  // namespace

void ShardReader::read_header(Shard& shard) {
  Cursor cursor(shard.bytes, read_version(shard));
  cursor.take(kGgufMagic.size() + sizeof shard.version);
  shard.first_tensor = tensors_.size();
  shard.tensor_count = cursor.length("the number of tensors", limits::kTensors);
  check_limit("the number of tensors", shard.first_tensor + shard.tensor_count, limits::kTensors);
  shard.metadata = read_metadata(cursor, cursor.length("the number of keys", limits::kKeys));
  shard.alignment = alignment_of(shard.metadata);

  // The shortest row has an empty name, a rank of 0, a type and an offset.
  cursor.require(shard.tensor_count * (cursor.length_bytes() + 16));
  std::vector<TableRow> table(shard.tensor_count);
  for (TableRow& row : table) row = read_table_row(cursor, shard);
  shard.data_offset = padded(cursor.position(), shard.alignment);
  check_placement(table, shard);

  if (shards_.empty()) tensors_.reserve(table.size());
  for (const TableRow& row : table) {
    const std::uint64_t start = shard.data_offset + row.offset;
    // A tensor without bytes may stand after the end of a file that lacks its last padding.
    Bytes data = shard.bytes.slice(std::min<std::uint64_t>(start, shard.bytes.size()), row.size);
    NamedTensor& tensor =
        tensors_.emplace_back(std::string(row.name), Tensor(row.type, row.shape, std::move(data)));
    tensor.offset_ = start;
    tensor.shard_ = static_cast<std::uint32_t>(shards_.size());
    tensor.big_endian_ = shard.big_endian;
  }
}

const Shard& ShardReader::read(std::string name, const Bytes& bytes) {
  Shard shard;
  shard.name = std::move(name);
  shard.bytes = bytes;
  try {
    read_header(shard);
  } catch (const Error& error) {
    const bool incomplete =
        error.code() == ErrorCode::kTruncated || error.code() == ErrorCode::kWrongFormat;
    if (!incomplete || !is_raw_piece_name(shard.name)) throw error.within(shard.name);
    throw Error(error.code(), fmt::format("{}: by its name this is a raw piece of a file; join the "
                                          "pieces in order with `cat` first ({})",
                                          shard.name, error.what()));
  }
  return shards_.emplace_back(std::move(shard));
}

Model ShardReader::finish() && {
  Metadata metadata = shards_.front().metadata;
  return {std::move(metadata), std::move(tensors_), std::move(shards_)};
}

}  // namespace quantmill
