#include <quantmill/tools/hash.h>
#include <quantmill/tools/verify.h>

#include <cstdio>

int main(int, char** argv) {
  const auto model = quantmill::Model::open(argv[1]);
  const auto kind = quantmill::HashKind::kSha256;
  std::printf("%zu errors, %zu hashes\n", verify(model).errors.size(),
              hash_tensors(model, {&kind, 1}).size());
}
