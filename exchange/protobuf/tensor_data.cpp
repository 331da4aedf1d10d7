#include "quantmill/exchange/tensor_data.h"

#include <memory>
#include <vector>

#include "../src/wire.h"
#include "quantmill/exchange/limits.h"
#include "quantmill/tensor/text.h"
#include "tensor_data.pb.h"

namespace quantmill {
namespace {

constexpr std::array kTensorDataIds = [] {
  using enum DType;
  return std::array{F32,     F16,   BF16,   F64,    I8,    I16,     I32,    I64,
                    U8,      Q4_0,  Q4_1,   Q5_0,   Q5_1,  Q8_0,    Q8_1,   Q2_K,
                    Q3_K,    Q4_K,  Q5_K,   Q6_K,   Q8_K,  IQ2_XXS, IQ2_XS, IQ2_S,
                    IQ3_XXS, IQ3_S, IQ4_XS, IQ4_NL, IQ1_S, IQ1_M,   TQ1_0,  TQ2_0};
}();
constexpr WireTypes kTensorDataTypes{"TensorData", kTensorDataIds};

void check_message_size(std::uint64_t size) {
  if (size > limits::kTensorDataBytes) {
    throw Error(ErrorCode::kLimit,
                fmt::format("{} bytes exceed protobuf's limit of 2 GiB for a message", size));
  }
}

void check_name(std::string_view name) {
  if (!is_utf8(name)) throw Error(ErrorCode::kWrongFormat, "the tensor's name is not UTF-8");
}

}  // namespace

TensorData TensorData::parse(std::string_view message) {
  check_message_size(message.size());
  wire::TensorData fields;
  if (!fields.ParseFromArray(message.data(), static_cast<int>(message.size()))) {
    throw Error(ErrorCode::kMalformed, "this is not a valid protobuf message");
  }
  check_name(fields.name());
  const DType type = kTensorDataTypes.type_of(fields.dtype());
  const Shape shape =
      wire_shape(std::vector<std::uint64_t>(fields.shape().rbegin(), fields.shape().rend()));
  const auto data = std::make_shared<std::string>(std::move(*fields.mutable_data()));
  return {fields.name(),
          {type, shape, Bytes::borrow(std::as_writable_bytes(std::span(*data)), data)}};
}

std::string TensorData::serialize() const {
  check_name(name);
  check_message_size(tensor.bytes().size());
  wire::TensorData fields;
  const auto dims = tensor.shape().dims();
  fields.mutable_shape()->Add(dims.rbegin(), dims.rend());
  fields.set_dtype(kTensorDataTypes.id_of(tensor.type()));
  fields.set_data(std::string(as_text(tensor.bytes().span())));
  fields.set_name(name);
  check_message_size(fields.ByteSizeLong());
  return fields.SerializeAsString();
}

}  // namespace quantmill
