#include "convert/tokenizer/vocabulary.h"

#include <fmt/core.h>

#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

#include "text/ascii.h"

namespace quantmill {

Json TokenizerFiles::config(std::string_view key) const {
  return context.config[key].or_else(context.config["text_config"][key]);
}

std::string TokenizerFiles::class_name() const {
  const Json name =
      settings["tokenizer_class"].or_else(config("tokenizer_class")).or_else(config("model_type"));
  std::string result = lower_case(name.value_or<std::string_view>(""));
  std::erase_if(result, [](char c) { return c == '_' || c == '-'; });
  return result;
}

Vocabulary::Vocabulary(TokenizerKind tokenizer_kind, std::string_view file_name, std::size_t rows)
    : kind(tokenizer_kind),
      file(file_name),
      tokens(rows),
      types(rows, TokenType::kUnused),
      scores(rows) {}

void Vocabulary::put(std::uint64_t id, std::string_view text, TokenType type, float score) {
  if (id >= size()) {
    throw Error(ErrorCode::kMalformed,
                fmt::format("the token \"{:.100}\" of {} has the id {}, but the model's embedding "
                            "has only {} rows",
                            text, file, id, size()));
  }
  tokens[id] = text;
  types[id] = type;
  scores[id] = score;
}

TextIndex::TextIndex(const std::vector<std::string>& texts) {
  places_.reserve(texts.size());
  for (std::uint32_t i = 0; i < texts.size(); ++i) {
    if (!texts[i].empty()) places_.insert_or_assign(texts[i], i);
  }
}

std::optional<std::uint32_t> TextIndex::find(std::string_view text) const {
  const auto place = places_.find(text);
  return place == places_.end() ? std::nullopt : std::optional(place->second);
}

std::optional<std::string> decode_base64(std::string_view text) {
  const std::size_t padding = text.size() - (text.find_last_not_of('=') + 1);
  if (text.size() % 4 != 0 || padding > 2) return std::nullopt;
  namespace it = boost::archive::iterators;
  using Decoder = it::transform_width<it::binary_from_base64<const char*>, 8, 6>;
  std::string bytes;
  try {
    bytes.assign(Decoder(text.data()), Decoder(text.data() + text.size()));
  } catch (const it::dataflow_exception&) {
    return std::nullopt;
  }
  bytes.resize(bytes.size() - padding);
  return bytes;
}

}  // namespace quantmill
