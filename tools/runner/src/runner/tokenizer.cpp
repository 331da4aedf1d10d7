#include "runner/tokenizer.h"

#include <cstdlib>

#include "quantmill/tensor/text.h"
#include "runner/libllama.h"

namespace quantmill {
namespace {

/// Calls `fill`, which returns the size that it needs or minus that, until its result has room.
template <class Buffer>
Buffer filled(std::size_t guess, const auto& fill) {
  Buffer buffer(guess, 0);
  const std::size_t size = std::abs(fill(buffer.data(), static_cast<std::int32_t>(guess)));
  buffer.resize(size);
  if (size > guess) {
    buffer.resize(std::abs(fill(buffer.data(), static_cast<std::int32_t>(size))));
  }
  return buffer;
}

}  // namespace

ModelTokenizer::ModelTokenizer(const llama_model* model)
    : vocabulary_(llama_model_get_vocab(model)),
      template_(llama_model_chat_template(model, nullptr)) {}

std::size_t ModelTokenizer::size() const { return llama_vocab_n_tokens(vocabulary_); }

std::optional<Token> ModelTokenizer::opening() const {
  const Token first = llama_vocab_bos(vocabulary_);
  if (!llama_vocab_get_add_bos(vocabulary_) || first == LLAMA_TOKEN_NULL) return std::nullopt;
  return first;
}

bool ModelTokenizer::ends_text(Token token) const { return llama_vocab_is_eog(vocabulary_, token); }

bool ModelTokenizer::is_ordinary(Token token) const {
  return (llama_vocab_get_attr(vocabulary_, token) & LLAMA_TOKEN_ATTR_NORMAL) != 0 &&
         !ends_text(token) && is_utf8(text_of({&token, 1}));
}

Tokens ModelTokenizer::split(std::string_view text, bool is_whole) const {
  return filled<Tokens>(text.size() + 8, [&](Token* tokens, std::int32_t room) {
    return llama_tokenize(vocabulary_, text.data(), static_cast<std::int32_t>(text.size()), tokens,
                          room, /*add_special=*/is_whole, /*parse_special=*/true);
  });
}

Tokens ModelTokenizer::tokenize(std::string_view text) const {
  Tokens tokens = split(text, true);
  // The text may spell the opening out.
  if (tokens.size() > 1 && tokens[0] == opening() && tokens[1] == tokens[0]) {
    tokens.erase(tokens.begin());
  }
  return tokens;
}

Tokens ModelTokenizer::tokenize_part(std::string_view text) const { return split(text, false); }

std::string ModelTokenizer::text_of(std::span<const Token> tokens) const {
  if (!tokens.empty() && tokens.front() == opening()) tokens = tokens.subspan(1);
  return filled<std::string>(tokens.size() * 8, [&](char* text, std::int32_t room) {
    return llama_detokenize(vocabulary_, tokens.data(), static_cast<std::int32_t>(tokens.size()),
                            text, room, /*remove_special=*/false, /*unparse_special=*/true);
  });
}

std::optional<std::string> ModelTokenizer::format(std::span<const ChatMessage> messages,
                                                  bool invites_answer) const {
  if (!has_template()) return std::nullopt;
  std::vector<llama_chat_message> chat;
  for (const ChatMessage& message : messages) {
    chat.push_back({message.role.c_str(), message.content.c_str()});
  }
  const auto apply = [&](char* text, std::int32_t room) {
    return llama_chat_apply_template(template_, chat.data(), chat.size(), invites_answer, text,
                                     room);
  };
  const std::int32_t size = apply(nullptr, 0);
  if (size < 0) return std::nullopt;
  return filled<std::string>(size, apply);
}

}  // namespace quantmill
