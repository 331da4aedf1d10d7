#include "quantmill/exchange/gqlite.h"

#include <cmath>
#include <cstring>
#include <limits>

#include "json.h"
#include "quantmill/exchange/limits.h"
#include "quantmill/tensor/cast.h"
#include "wire.h"

namespace quantmill {
namespace {

using nlohmann::json;

constexpr std::array kGqliteIds{DType::F32, DType::F64, DType::I8, DType::U8, DType::I16};
constexpr WireTypes kGqliteTypes{"gqlite", kGqliteIds};

/// The start of the binary form. One uint32 per dimension follows, then the elements.
struct GqliteHeader {
  std::uint8_t version = 1;
  std::uint8_t flags = 0;
  std::uint8_t type = 0;
  std::uint8_t rank = 0;
};

void require_length(const Bytes& input, std::size_t length) {
  if (input.size() < length) {
    throw Error(ErrorCode::kTruncated,
                fmt::format("{} bytes are too short for a header of {}", input.size(), length));
  }
}

Tensor cast_to(const Tensor& tensor, DType type) {
  Tensor result = Tensor::uninitialized(type, tensor.shape());
  cast(tensor.type(), tensor.bytes().span(), type, result.writable_bytes());
  return result;
}

bool is_integer_type(DType type) { return type_info(type).kind == TypeKind::kInteger; }

/// The numbers of `data` in `type`. Floats may be rounded; nothing else may change.
Tensor json_elements(const json& data, DType type, const Shape& shape) {
  if (!data.is_array()) throw Error(ErrorCode::kMalformed, "\"data\" must be an array");
  if (data.size() != shape.elements()) {
    throw Error(ErrorCode::kSizeMismatch,
                fmt::format("shape {} has {} elements, not {}", shape.to_string(), shape.elements(),
                            data.size()));
  }
  Tensor given = Tensor::uninitialized(DType::F64, shape);
  const std::span<double> values = given.writable_values<double>();
  const bool whole = is_integer_type(type);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = data[i].is_number() ? data[i].get<double>() : NAN;
    if (whole ? values[i] != std::trunc(values[i]) : std::isnan(values[i])) {
      throw Error(ErrorCode::kTypeMismatch,
                  fmt::format("element {} is not a number of type {}", i, type_name(type)));
    }
  }
  Tensor result = cast_to(given, type);
  const Tensor widened = cast_to(result, DType::F64);
  const std::span<const double> kept = widened.values<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (whole ? kept[i] != values[i] : std::isinf(kept[i])) {
      throw Error(ErrorCode::kValueTooLarge, fmt::format("element {} is {}, out of the range of {}",
                                                         i, values[i], type_name(type)));
    }
  }
  return result;
}

}  // namespace

std::vector<std::byte> to_gqlite_binary(const Tensor& tensor) {
  const GqliteHeader header{.type = kGqliteTypes.id_of(tensor.type()),
                            .rank = static_cast<std::uint8_t>(tensor.shape().rank())};
  std::vector<std::uint32_t> words{std::bit_cast<std::uint32_t>(header)};
  for (const std::uint64_t dim : tensor.shape().dims()) {
    if (dim > std::numeric_limits<std::uint32_t>::max()) {
      throw Error(ErrorCode::kValueTooLarge,
                  fmt::format("the dimension {} does not fit gqlite's 32 bits", dim));
    }
    words.push_back(static_cast<std::uint32_t>(dim));
  }
  const std::span start = std::as_bytes(std::span(words));
  std::vector<std::byte> output(start.size() + tensor.bytes().size());
  std::ranges::copy(tensor.bytes().span(), std::ranges::copy(start, output.begin()).out);
  return output;
}

Tensor from_gqlite_binary(const Bytes& input) {
  GqliteHeader header;
  require_length(input, sizeof header);
  std::memcpy(&header, input.data(), sizeof header);
  if (header.version != GqliteHeader().version) {
    throw Error(ErrorCode::kUnsupported, fmt::format("unknown gqlite version {}", header.version));
  }
  if (header.flags != 0) {
    throw Error(ErrorCode::kMalformed, fmt::format("unknown gqlite flags {:#04x}", header.flags));
  }
  const DType type = kGqliteTypes.type_of(header.type);
  const std::size_t start = sizeof header + header.rank * sizeof(std::uint32_t);
  require_length(input, start);
  std::vector<std::uint64_t> dims(header.rank);
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    std::memcpy(&dims[axis], input.data() + sizeof header + axis * sizeof(std::uint32_t),
                sizeof(std::uint32_t));
  }
  const Tensor tensor(type, wire_shape(dims), input.slice(start, input.size() - start));
  return tensor.is_aligned() ? tensor : tensor.clone();
}

std::string to_gqlite_json(const Tensor& tensor) {
  constexpr std::uint64_t kMaxElements = limits::kJsonValues - Shape::kMaxRank - 5;
  kGqliteTypes.id_of(tensor.type());
  const Error too_large(ErrorCode::kLimit, "the tensor is too large for the JSON form");
  if (tensor.shape().elements() > kMaxElements) throw Error(too_large);

  const Tensor widened = cast_to(tensor, DType::F64);
  const bool whole = is_integer_type(tensor.type());
  json data = json::array();
  for (const double value : widened.values<double>()) {
    if (!std::isfinite(value)) {
      throw Error(ErrorCode::kNotFinite,
                  fmt::format("element {} is {}, which JSON cannot hold", data.size(), value));
    }
    data.push_back(whole ? json(static_cast<int>(value)) : json(value));
  }
  const auto dims = tensor.shape().dims();
  std::string text = json_text({{"__gql_type", "tensor"},
                                {"dtype", type_name(tensor.type())},
                                {"shape", std::vector(dims.begin(), dims.end())},
                                {"data", std::move(data)}});
  if (text.size() > limits::kGqliteJsonBytes) throw Error(too_large);
  return text;
}

Tensor from_gqlite_json(std::string_view text) {
  const json object = parse_json_object(text, limits::kGqliteJsonBytes);
  if (object.contains("__gql_type") && object["__gql_type"] != "tensor") {
    throw Error(ErrorCode::kWrongFormat, R"("__gql_type" is not "tensor")");
  }
  for (const char* key : {"__gql_type", "dtype", "shape", "data"}) {
    if (!object.contains(key)) {
      throw Error(ErrorCode::kNotFound, fmt::format("the key \"{}\" is missing", key));
    }
  }
  const std::string_view name = string_member(object, "dtype");
  const std::optional<DType> type = type_from_name(name);
  if (!type) throw Error(ErrorCode::kUnknownType, fmt::format("gqlite has no type {:.40}", name));
  kGqliteTypes.id_of(*type);
  return json_elements(object["data"], *type, wire_shape(counts_member(object, "shape")));
}

}  // namespace quantmill
