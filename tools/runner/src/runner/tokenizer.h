// A loaded model's tokens and chat template.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct llama_model;
struct llama_vocab;

namespace quantmill {

using Token = std::int32_t;
using Tokens = std::vector<Token>;

struct ChatMessage {
  std::string role;
  std::string content;
};

class ModelTokenizer {
 public:
  explicit ModelTokenizer(const llama_model* model);

  std::size_t size() const;
  /// The token that every sequence begins with, if the model wants one.
  std::optional<Token> opening() const;
  bool ends_text(Token token) const;
  /// Whether it is a piece of text: no marker, spare token or part of a character.
  bool is_ordinary(Token token) const;

  /// The tokens of a whole text, with those that the model puts around it. Markers such as
  /// <|im_start|> become their special tokens.
  Tokens tokenize(std::string_view text) const;
  /// The same for text that goes on from earlier tokens.
  Tokens tokenize_part(std::string_view text) const;
  /// With markers spelt out, but for the opening. It need not be UTF-8.
  std::string text_of(std::span<const Token> tokens) const;

  bool has_template() const { return template_ != nullptr; }
  /// A conversation in the model's template, and with `invites_answer` the start of the next turn.
  /// Empty if there is no template, or if libllama does not know it.
  std::optional<std::string> format(std::span<const ChatMessage> messages,
                                    bool invites_answer) const;

 private:
  Tokens split(std::string_view text, bool is_whole) const;

  const llama_vocab* vocabulary_;
  const char* template_;
};

}  // namespace quantmill
