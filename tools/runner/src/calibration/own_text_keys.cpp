#include "calibration/own_text_keys.h"

#include <algorithm>
#include <numeric>

namespace quantmill {
namespace {

constexpr std::string_view kOwnTokensKey = "quantmill.calibration.own_tokens";
constexpr std::string_view kOwnLengthsKey = "quantmill.calibration.own_lengths";

}  // namespace

void write_own_text_keys(std::span<const Tokens> sequences, Metadata& keys) {
  Tokens tokens;
  std::vector<std::uint32_t> lengths;
  for (const Tokens& sequence : sequences) {
    tokens.insert(tokens.end(), sequence.begin(), sequence.end());
    lengths.push_back(sequence.size());
  }
  keys.set(kOwnTokensKey, Value::array(tokens));
  keys.set(kOwnLengthsKey, Value::array(lengths));
}

std::vector<Tokens> read_own_text_keys(const Metadata& keys, std::size_t vocabulary) {
  if (!keys.contains(kOwnTokensKey)) return {};
  const auto tokens = keys.at(kOwnTokensKey).to_vector<Token>();
  const auto lengths = keys.at(kOwnLengthsKey).to_vector<std::uint32_t>();
  const auto is_known = [&](Token token) { return static_cast<std::size_t>(token) < vocabulary; };
  if (std::accumulate(lengths.begin(), lengths.end(), std::uint64_t{0}) != tokens.size() ||
      std::ranges::count(lengths, 0U) > 0 || !std::ranges::all_of(tokens, is_known)) {
    throw Error(ErrorCode::kMalformed, "the text that it keeps does not fit the model");
  }
  std::vector<Tokens> sequences;
  auto next = tokens.begin();
  for (const std::uint32_t length : lengths) {
    sequences.emplace_back(next, next + length);
    next += length;
  }
  return sequences;
}

}  // namespace quantmill
