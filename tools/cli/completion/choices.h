// What may come next on a command line, by the commands' own definitions.
#pragma once

#include <string>
#include <vector>

namespace quantmill::cli {

struct Choice {
  std::string word;
  std::string help = {};
};

struct NextWord {
  std::vector<Choice> choices = {};
  bool may_be_file = false;
};

/// `words` follow the program's name, and the last is the beginning of the word to complete. After
/// "--flag=" the choices are only the values.
NextWord complete_words(std::vector<std::string> words);

}  // namespace quantmill::cli
