// quantmill's side of test_tensor_data.py. Errors go to standard error; their code is the status.
//
//   tensor-data-relay FILE               describes the message in FILE, then prints its data
//   tensor-data-relay FILE NAME TYPE N   prints a message of FILE's bytes, in rows of N values
#include <iostream>

#include "quantmill/exchange/tensor_data.h"
#include "quantmill/tensor/error.h"
#include "quantmill/tensor/mapping.h"
#include "quantmill/tensor/text.h"

namespace {

using namespace quantmill;

void relay(std::span<char*> words) {
  const Bytes file = map_file(words[0]);
  if (words.size() == 1) {
    const auto [name, tensor] = TensorData::parse(as_text(file.span()));
    std::cout << name << ' ' << type_name(tensor.type()) << ' ' << tensor.shape().to_string()
              << '\n'
              << as_text(tensor.bytes().span());
    return;
  }
  const DType type = type_from_name(words[2]).value();
  const std::uint64_t length = std::stoull(words[3]);
  const Tensor tensor(type, {file.size() / byte_size(type, length), length}, file);
  std::cout << TensorData{words[1], tensor}.serialize();
}

}  // namespace

int main(int argc, char** argv) try {
  relay({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::cerr << error.what();
  const auto* ours = dynamic_cast<const Error*>(&error);
  return ours != nullptr ? static_cast<int>(ours->code()) : -1;
}
