// measure MODEL FOLDER: quantizes a model, and prints its KLD from itself and that of the result.
#include <quantmill/calibrate/evaluate.h>

#include <cstdio>

int main(int, char** argv) {
  using namespace quantmill;
  const Target target = {std::filesystem::path(argv[2]) / "q.gguf", &parse_preset("Q4_0")};
  run(plan_quantize(open_source(argv[1]), {&target, 1}));
  const Evaluation result = evaluate({.base = argv[1],
                                      .files = {argv[1], target.output},
                                      .context = 32,
                                      .chunks = 2,
                                      .runner = {.threads = 1}});
  for (const FileLoss& file : result.files) std::printf("%g\n", file.kld.value);
}
