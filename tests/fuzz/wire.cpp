// gqlite's two forms, and the TensorData message where the build has it.
#include <algorithm>
#include <cmath>

#include "fuzz.h"
#include "quantmill/exchange/gqlite.h"
#include "quantmill/exchange/tensor_data.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/sum.h"

namespace {

using namespace quantmill;
using fuzz::expect;

void check_binary(std::string_view input) {
  const Bytes bytes = fuzz::copy_of(input);
  const Tensor tensor = from_gqlite_binary(bytes);
  expect(std::ranges::equal(to_gqlite_binary(tensor), bytes.span()), "the binary form survives");
  expect(!(std::abs(mean(tensor)) > std::abs(sum(tensor))), "a mean is within its sum");
  expect(from_gqlite_json(to_gqlite_json(tensor)) == tensor, "the JSON form is exact");
}

void check_json(std::string_view input) {
  const Tensor tensor = from_gqlite_json(input);
  expect(from_gqlite_json(to_gqlite_json(tensor)) == tensor, "the JSON form survives");
}

void check_message([[maybe_unused]] std::string_view input) {
#ifdef QUANTMILL_PROTOBUF
  const TensorData message = TensorData::parse(input);
  const TensorData again = TensorData::parse(message.serialize());
  expect(again.name == message.name && again.tensor == message.tensor, "a message survives");
#endif
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  for (const auto check : {check_binary, check_json, check_message}) {
    try {
      check(fuzz::text_of(data, size));
    } catch (const Error&) {
      continue;
    }
  }
  return 0;
}
