// runner_probe MODEL: has the model write, runs that text again in other ways, and prints what it
// saw as lines of "way,input,sequence,position,sum of squares". Input -1 is the residual stream,
// and -2 the logits.
#include <fmt/core.h>

#include <cstdio>
#include <exception>
#include <numeric>
#include <string_view>

#include "corpus/own_text.h"

namespace {

using namespace quantmill;

class Printer : public Observer {
 public:
  explicit Printer(std::string_view way) : way_(way) {}

  void begin_batch(std::span<const TokenPlace> tokens) override {
    places_.assign(tokens.begin(), tokens.end());
  }
  void see_residual(std::span<const float> mean_squares) override {
    for (std::size_t i = 0; i < mean_squares.size(); ++i) {
      print(-1, places_.at(i), mean_squares.subspan(i, 1));
    }
  }
  void see_rows(std::size_t input, std::size_t /*matrix*/, std::span<const float> rows,
                std::span<const std::uint32_t> tokens) override {
    const std::size_t columns = rows.size() / tokens.size();
    for (std::size_t i = 0; i < tokens.size(); ++i) {
      print(static_cast<int>(input), places_.at(tokens[i]), rows.subspan(i * columns, columns));
    }
  }
  void print(int input, TokenPlace place, std::span<const float> values) const {
    fmt::print("{},{},{},{},{}\n", way_, input, place.sequence, place.position,
               std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  }

 private:
  std::string_view way_;
  std::vector<TokenPlace> places_;
};

void probe(const Model& model) {
  Runner own(model, {.threads = 2}, Products::kOwn);
  Runner llama(model, {.threads = 1}, Products::kLlama);
  Printer written("written");
  Printer together("together");
  Printer alone("alone");
  const std::vector<Tokens> text = write_own_text(
      own, {.tokens = 90, .first_sequence = 7, .shortest = 5, .longest = 20, .side_by_side = 3},
      &written);
  own.run(text, 7, &together);
  for (std::uint32_t i = 0; i < text.size(); ++i) own.run({&text[i], 1}, 7 + i, &alone);
  for (Runner* runner : {&own, &llama}) {
    const Printer printer(runner == &own ? "own" : "llama");
    runner->run(text, 7, nullptr, {.take = [&](std::span<const LogitsSink::Row> rows) {
                  for (const LogitsSink::Row& row : rows) printer.print(-2, row.place, row.logits);
                }});
  }
}

}  // namespace

int main(int /*argc*/, char** argv) {
  try {
    probe(Model::open(argv[1]));
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}
