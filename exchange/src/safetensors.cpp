// The bytes of one safetensors file, and the text of an index.
#include "quantmill/exchange/safetensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <ostream>

#include "json.h"
#include "quantmill/exchange/limits.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/text.h"

namespace quantmill {
namespace {

using nlohmann::json;

constexpr std::size_t kPrefixBytes = sizeof(std::uint64_t);
constexpr const char* kMetadataMember = "__metadata__";

/// What a header calls the type, or nothing if the format lacks it.
std::string_view safetensors_name(DType type) noexcept {
  if (is_quantized(type) || type == DType::Complex128) return {};
  if (type == DType::Complex64) return "C64";
  return type == DType::Bool ? "BOOL" : type_name(type);
}

DType safetensors_type(std::string_view name) {
  for (const TypeInfo& info : kAllTypes) {
    if (!name.empty() && safetensors_name(info.type) == name) return info.type;
  }
  throw Error(ErrorCode::kUnknownType, fmt::format("the type \"{:.40}\" is not supported", name));
}

void check_tensor_count(std::size_t count) {
  if (count > limits::kSafetensorsTensors) {
    throw Error(ErrorCode::kLimit, fmt::format("{} tensors exceed the limit of {}", count,
                                               limits::kSafetensorsTensors));
  }
}

void check_header_size(std::uint64_t size) {
  if (size > limits::kSafetensorsJsonBytes) {
    throw Error(ErrorCode::kLimit, fmt::format("a header of {} bytes exceeds the limit of {}", size,
                                               limits::kSafetensorsJsonBytes));
  }
}

Bytes header_of(const Bytes& file) {
  const std::string_view text = as_text(file.span());
  if (text.size() <= kPrefixBytes) {
    throw Error(ErrorCode::kTruncated,
                fmt::format("{} bytes are too few for a safetensors file", text.size()));
  }
  if (text.starts_with("version https://git-lfs")) {
    throw Error(ErrorCode::kWrongFormat,
                "this is a Git LFS pointer; run `git lfs pull` to fetch the file itself");
  }
  if (std::string_view("{ \t\r\n").find(text[kPrefixBytes]) == std::string_view::npos) {
    throw Error(ErrorCode::kWrongFormat, "this is not a safetensors file");
  }
  std::uint64_t size = 0;
  std::memcpy(&size, text.data(), kPrefixBytes);
  check_header_size(size);
  if (size > text.size() - kPrefixBytes) {
    throw Error(ErrorCode::kTruncated,
                fmt::format("the header ends at byte {}, but the file has {} bytes",
                            kPrefixBytes + size, text.size()));
  }
  return file.slice(kPrefixBytes, size);
}

std::map<std::string, std::string> string_map(const json& object, std::string_view what) {
  if (!object.is_object()) {
    throw Error(ErrorCode::kMalformed, fmt::format("\"{}\" must be an object", what));
  }
  std::map<std::string, std::string> map;
  for (const auto& item : object.items()) {
    map.emplace_hint(map.end(), item.key(), string_member(object, item.key()));
  }
  return map;
}

Tensor described_tensor(const json& description, const Bytes& data) {
  const DType type = safetensors_type(string_member(description, "dtype"));
  const Shape shape(counts_member(description, "shape"));
  const std::vector<std::uint64_t> range = counts_member(description, "data_offsets");
  if (range.size() != 2 || range[0] > range[1]) {
    throw Error(ErrorCode::kMalformed, "\"data_offsets\" must be a start and an end, in order");
  }
  if (range[1] > data.size()) {
    throw Error(ErrorCode::kTruncated,
                fmt::format("it ends at byte {} of the data, but the file has {} bytes of data",
                            range[1], data.size()));
  }
  return {type, shape, data.slice(range[0], range[1] - range[0])};
}

/// The format lets no byte hide between the tensors, and none belong to two. Returns how many
/// follow the last.
std::ptrdiff_t check_tiling(std::span<const Safetensors::Entry> sorted, const Bytes& data) {
  const std::byte* end = data.data();
  for (const auto& [name, tensor] : sorted) {
    if (tensor.bytes().data() != end) {
      const char* fault = tensor.bytes().data() < end ? "overlaps another" : "follows a gap";
      throw Error(ErrorCode::kMalformed, fmt::format("tensor \"{:.200}\" {}", name, fault));
    }
    end += tensor.bytes().size();
  }
  return data.data() + data.size() - end;
}

/// The numbers from 0 to `count` - 1, in a stable order of their keys.
template <class Key>
std::vector<std::size_t> order_by(std::size_t count, const Key& key) {
  std::vector<std::size_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, key);
  return order;
}

bool is_plain_file_name(std::string_view name) noexcept {
  using namespace std::string_view_literals;
  return !name.empty() && name != "." && name != ".." &&
         name.find_first_of("/\\\0"sv) == std::string_view::npos;
}

}  // namespace

Safetensors parse_safetensors(const Bytes& file, const SafetensorsOptions& options) {
  const Bytes header = header_of(file);
  const std::size_t data_offset = kPrefixBytes + header.size();
  const Bytes data = file.slice(data_offset, file.size() - data_offset);
  json table = parse_json_object(as_text(header.span()), limits::kSafetensorsJsonBytes);

  Safetensors contents;
  if (const json& metadata = table[kMetadataMember]; !metadata.is_null()) {
    contents.metadata = string_map(metadata, kMetadataMember);
  }
  table.erase(kMetadataMember);
  check_tensor_count(table.size());
  for (const auto& item : table.items()) {
    try {
      contents.tensors.push_back({item.key(), described_tensor(item.value(), data)});
    } catch (const Error& error) {
      throw error.within(fmt::format("tensor \"{:.200}\"", item.key()));
    }
  }
  std::ranges::stable_sort(contents.tensors, {}, [](const Safetensors::Entry& entry) {
    return std::pair(entry.tensor.bytes().data(), entry.tensor.bytes().size());
  });
  if (const std::ptrdiff_t spare = check_tiling(contents.tensors, data); spare != 0) {
    const std::string fault = fmt::format("{} bytes follow the last tensor", spare);
    if (!options.force) throw Error(ErrorCode::kMalformed, fault + "; `force` passes over them");
    contents.faults.push_back(fault);
  }
  return contents;
}

SafetensorsLayout::SafetensorsLayout(std::span<const Spec> tensors,
                                     const std::map<std::string, std::string>& metadata)
    : offsets(tensors.size()) {
  check_tensor_count(tensors.size());
  json table = json::object();
  if (!metadata.empty()) table[kMetadataMember] = metadata;
  const auto widest_first = [&](std::size_t i) { return -bits_per_value(tensors[i].type); };
  for (const std::size_t i : order_by(tensors.size(), widest_first)) {
    const auto& [name, type, shape] = tensors[i];
    if (safetensors_name(type).empty()) {
      throw Error(ErrorCode::kUnknownType,
                  fmt::format("tensor \"{}\": safetensors cannot hold {}", name, type_name(type)));
    }
    if (name == kMetadataMember || table.contains(name)) {
      throw Error(ErrorCode::kMalformed, fmt::format("the name \"{}\" is already taken", name));
    }
    offsets[i] = file_bytes;
    file_bytes += byte_size(type, shape);
    if (file_bytes >> 63 != 0) throw Error(ErrorCode::kLimit, "the file would exceed 2^63 bytes");
    table[name] = {{"dtype", safetensors_name(type)},
                   {"shape", std::vector(shape.dims().begin(), shape.dims().end())},
                   {"data_offsets", {offsets[i], file_bytes}}};
  }

  header = std::string(kPrefixBytes, '\0') + json_text(table);
  header.append(-header.size() % alignof(double), ' ');
  const std::uint64_t size = header.size() - kPrefixBytes;
  check_header_size(size);
  std::memcpy(header.data(), &size, kPrefixBytes);
  for (std::uint64_t& offset : offsets) offset += header.size();
  file_bytes += header.size();
}

void write_safetensors(const Safetensors& contents, std::ostream& output) {
  std::vector<SafetensorsLayout::Spec> specs;
  specs.reserve(contents.tensors.size());
  for (const auto& [name, tensor] : contents.tensors) {
    specs.push_back({name, tensor.type(), tensor.shape()});
  }
  const SafetensorsLayout layout(specs, contents.metadata);
  output << layout.header;
  const auto offset_of = [&](std::size_t i) { return layout.offsets[i]; };
  for (const std::size_t i : order_by(specs.size(), offset_of)) {
    output << as_text(contents.tensors[i].tensor.bytes().span());
  }
  if (!output.flush()) throw Error(ErrorCode::kIo, "the safetensors file could not be written");
}

SafetensorsIndex SafetensorsIndex::parse(std::string_view text) {
  json document = parse_json_object(text, limits::kSafetensorsJsonBytes);
  SafetensorsIndex index{string_map(document["weight_map"], "weight_map")};
  check_tensor_count(index.shard_of.size());
  for (const auto& [tensor, shard] : index.shard_of) {
    if (!is_plain_file_name(shard)) {
      throw Error(
          ErrorCode::kMalformed,
          fmt::format("the shard \"{:.200}\" is not an entry of the index's folder", shard));
    }
  }
  return index;
}

std::string SafetensorsIndex::to_json(std::uint64_t tensor_bytes) const {
  const json document = {{"metadata", {{"total_size", tensor_bytes}}}, {"weight_map", shard_of}};
  return json_text(document, 2) + '\n';
}

}  // namespace quantmill
