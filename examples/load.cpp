// Reads what a runner needs first: a size from the metadata, a token, and that token's embedding.
//
//   example-load MODEL
#include <quantmill/gguf/model.h>
#include <quantmill/tensor/pages.h>
#include <quantmill/tensor/text.h>

#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: example-load MODEL");

  const auto model = quantmill::Model::open(argv[1]);
  const quantmill::Metadata& metadata = model.metadata();
  const auto architecture = metadata.at("general.architecture").as<std::string>();
  const int layers = metadata.get<int>(architecture + ".block_count").value_or(0);
  const std::string_view token = metadata.at("tokenizer.ggml.tokens").string_at(1);

  for (const quantmill::NamedTensor& tensor : model.layer(0)) prefetch_pages(tensor.stored());
  const quantmill::Tensor row = model.at("token_embd.weight")[1];

  std::cout << layers << " layers; token " << quantmill::printable(token) << " has "
            << row.shape().elements() << ' ' << type_name(row.type()) << " values\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
