#include "invocation.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>

#include "console/console.h"

namespace quantmill::cli {
namespace {

/// An option that is a list may have a flag in the singular, which is given once for each item.
std::optional<std::string> flag_of_option(const CLI::App& command, std::string_view option) {
  std::string flag = fmt::format("--{}", option);
  std::ranges::replace(flag, '_', '-');
  if (command.get_option_no_throw(flag) != nullptr) return flag;
  if (!flag.ends_with('s')) return std::nullopt;
  flag.pop_back();
  if (command.get_option_no_throw(flag) != nullptr) return flag;
  return std::nullopt;
}

}  // namespace

std::string Invocation::with_flags(std::string_view text) const {
  std::string result;
  for (std::size_t open = text.find('`'); open != std::string_view::npos; open = text.find('`')) {
    const std::size_t close = text.find('`', open + 1);
    if (close == std::string_view::npos) break;
    if (const auto flag = flag_of_option(command, text.substr(open + 1, close - open - 1))) {
      result.append(text.substr(0, open)).append(*flag);
      text.remove_prefix(close + 1);
    } else {
      // A name in the text may hold a lone backtick, so the second may yet open an option.
      result.append(text.substr(0, close));
      text.remove_prefix(close);
    }
  }
  return result.append(text);
}

void Invocation::warn(std::string_view text) const { print_warning(with_flags(text)); }

void Invocation::fail(const Error& error) const {
  print_error({error.code(), with_flags(error.what())});
}

}  // namespace quantmill::cli
