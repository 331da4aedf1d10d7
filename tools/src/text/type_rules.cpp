#include "quantmill/tools/text/type_rules.h"

#include <fmt/core.h>

#include <sstream>

#include "quantmill/tools/text/choices.h"
#include "text/utf8.h"

namespace quantmill {
namespace {

/// The words of a line before any comment. Spaces beside "=" do not separate.
std::vector<std::string> rule_items(const std::string& line) {
  std::vector<std::string> items;
  std::istringstream words(line);
  for (std::string word; words >> word && !word.starts_with('#');) {
    if (!items.empty() && (items.back().ends_with('=') || word.starts_with('='))) {
      items.back() += word;
    } else {
      items.push_back(word);
    }
  }
  return items;
}

}  // namespace

std::vector<TypeRule> parse_type_rules(std::string_view text) {
  require_utf8(text, "the text of the rules");
  std::vector<TypeRule> rules;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    for (const std::string& item : rule_items(line)) {
      // A pattern may hold "=", in a look-ahead, but a type cannot.
      const std::size_t sign = item.rfind('=');
      if (sign == std::string::npos || sign == 0 || sign + 1 == item.size()) {
        throw Error(ErrorCode::kInvalidArgument,
                    fmt::format("\"{:.100}\" is not PATTERN=TYPE, as in ffn_down=Q6_K", item));
      }
      const std::string type = item.substr(sign + 1, item.find('#', sign) - sign - 1);
      rules.push_back({item.substr(0, sign), parse_type(type)});
      if (item.find('#', sign) != std::string::npos) break;
    }
  }
  return rules;
}

}  // namespace quantmill
