// The lines of sha256sum, and the files that they name.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "quantmill/tools/inspect/file_sums.h"
#include "quantmill/tools/text/text_file.h"
#include "text/ascii.h"

namespace quantmill {
namespace {

constexpr std::string_view kHexDigits = "0123456789abcdefABCDEF";

/// Each character that a name cannot hold as it is, and the letter that follows its backslash.
constexpr std::string_view kEscapedInNames = "\\\n\r";
constexpr std::string_view kEscapeLetters = "\\nr";

std::string unescaped_name(std::string_view text) {
  std::string name;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const std::size_t escape =
        text[i] == '\\' && i + 1 < text.size() ? kEscapeLetters.find(text[i + 1]) : text.npos;
    name += escape == text.npos ? text[i] : kEscapedInNames[escape];
    if (escape != text.npos) ++i;
  }
  return name;
}

struct SumWords {
  std::string_view tag;
  std::string_view hex;
  std::string_view name;
};

/// "SHA256 (NAME) = HEX" of BSD and of --tag, or "SHA2-256(NAME)= HEX" of openssl.
std::optional<SumWords> tagged_words(std::string_view line) {
  const std::size_t open = line.find('(');
  const std::size_t close = line.rfind(')');
  if (open == line.npos || close == line.npos || close < open) return std::nullopt;
  const std::string_view tag = trimmed(line.substr(0, open));
  const std::string_view rest = trimmed(line.substr(close + 1));
  if (tag.empty() || contains(tag, " ") || !rest.starts_with('=')) return std::nullopt;
  return SumWords{tag, trimmed(rest.substr(1)), line.substr(open + 1, close - open - 1)};
}

/// "HEX  NAME", with a star for binary mode, or with one space or a tab as people type it.
std::optional<SumWords> plain_words(std::string_view line) {
  constexpr std::ptrdiff_t kFewestDigits = 12;
  const std::string_view hex = line.substr(0, line.find_first_of(" \t"));
  const std::ptrdiff_t digits =
      std::ranges::count_if(hex, [](char c) { return kHexDigits.find(c) != kHexDigits.npos; });
  // A word that is nearly all digits is a checksum, if a damaged one, and no remark to pass over.
  if (digits < kFewestDigits || 4 * digits < 3 * std::ssize(hex)) return std::nullopt;
  std::string_view name = line.substr(std::min(hex.size() + 1, line.size()));
  if (name.starts_with(' ') || name.starts_with('*')) name.remove_prefix(1);
  return SumWords{{}, hex, trimmed(name).empty() ? std::string_view() : name};
}

HashKind kind_of_sum(const SumWords& words) {
  constexpr std::array<std::pair<HashKind, std::size_t>, 3> kDigits{
      {{HashKind::kSha256, 64}, {HashKind::kSha1, 40}, {HashKind::kXxh64, 16}}};
  const std::string tag = words.tag == "SHA2-256" ? "sha256" : lower_case(words.tag);
  const bool is_hex = words.hex.find_first_not_of(kHexDigits) == std::string_view::npos;
  bool is_ours = tag.empty() && !(is_hex && words.hex.size() % 32 == 0);  // MD5, SHA-384, SHA-512
  for (const auto& [kind, digits] : kDigits) {
    if (!tag.empty() && tag != hash_name(kind)) continue;
    if (is_hex && words.hex.size() == digits) return kind;
    is_ours |= !tag.empty();
  }
  if (is_ours) throw Error(ErrorCode::kMalformed, "the checksum is damaged or cut short");
  throw Error(ErrorCode::kUnsupported, "the checksum is none of SHA-256, SHA-1 and xxh64");
}

/// How a name may have been meant: as it stands, without the spaces of an editor or a table, and
/// with the separators of Windows turned.
std::array<std::string, 3> readings_of(const std::string& name) {
  std::string turned(trimmed(name));
  std::ranges::replace(turned, '\\', '/');
  return {name, std::string(trimmed(name)), turned};
}

std::optional<std::string> find_listed(const std::filesystem::path& folder,
                                       const std::string& name) {
  for (const std::string& reading : readings_of(name)) {
    if (FileStamp::of(folder / reading)) return (folder / reading).string();
  }
  return std::nullopt;
}

}  // namespace

std::string FileSum::line() const {
  std::string text;
  for (const char c : name) {
    const std::size_t escape = kEscapedInNames.find(c);
    text += escape == std::string_view::npos ? std::string{c}
                                             : std::string{'\\', kEscapeLetters[escape]};
  }
  return fmt::format("{}{}  {}", text.size() > name.size() ? "\\" : "", hex, text);
}

SumList parse_sum_list(std::string_view bytes) {
  const std::string whole = utf8_of_saved(bytes);
  // With --zero, names are not escaped and may hold line breaks.
  const std::string_view ends = whole.ends_with('\0') ? std::string_view("\0", 1) : "\r\n";
  SumList list;
  std::size_t number = 0;
  for (std::string_view text = whole; !text.empty();) {
    std::string_view line = text.substr(0, text.find_first_of(ends));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    ++number;
    line.remove_prefix(std::min(line.find_first_not_of(kSpaces), line.size()));
    if (line.empty() || line.starts_with('#')) continue;
    const bool is_escaped = line.starts_with('\\');
    line.remove_prefix(is_escaped ? 1 : 0);
    std::optional<SumWords> words = plain_words(line);
    if (!words || contains(words->hex, "(")) words = tagged_words(line);
    if (!words || line.find('\0') != std::string_view::npos) {
      ++list.other_lines;
      continue;
    }
    try {
      list.sums.push_back({kind_of_sum(*words), lower_case(words->hex),
                           is_escaped ? unescaped_name(words->name) : std::string(words->name)});
    } catch (const Error& error) {
      throw error.within(fmt::format("line {}", number));
    }
  }
  if (list.sums.empty()) {
    throw Error(ErrorCode::kWrongFormat,
                "this is no list of files' checksums: no line is \"CHECKSUM  FILE\"");
  }
  return list;
}

std::vector<FileSum> locate_files(std::vector<FileSum> sums, const std::filesystem::path& list) {
  const auto found_in = [&](const std::filesystem::path& folder) {
    return std::ranges::count_if(sums, [&](const FileSum& sum) {
      return !sum.name.empty() && find_listed(folder, sum.name).has_value();
    });
  };
  const std::filesystem::path folder =
      found_in(list.parent_path()) > found_in({}) ? list.parent_path() : "";
  for (FileSum& sum : sums) {
    if (!sum.name.empty()) {
      sum.name = find_listed(folder, sum.name).value_or((folder / sum.name).string());
    } else if (list.has_extension()) {
      sum.name = std::filesystem::path(list).replace_extension().string();
    } else {
      throw Error(ErrorCode::kInvalidArgument, "a checksum names no file, so give the file too");
    }
  }
  return sums;
}

std::vector<FileSum> select_files(std::span<const FileSum> sums,
                                  std::span<const std::string> files) {
  using Index = std::multimap<std::filesystem::path, const FileSum*>;
  Index by_path;
  Index by_last_part;
  for (const FileSum& sum : sums) {
    by_path.emplace(std::filesystem::path(sum.name).lexically_normal(), &sum);
    by_last_part.emplace(std::filesystem::path(readings_of(sum.name).back()).filename(), &sum);
  }
  std::vector<FileSum> chosen;
  for (const std::string& file : files) {
    const std::filesystem::path path(file);
    auto found = by_path.equal_range(path.lexically_normal());
    if (found.first == found.second) found = by_last_part.equal_range(path.filename());
    if (found.first == found.second) found = by_path.equal_range({});
    if (found.first == found.second)
      throw Error(ErrorCode::kNotFound, fmt::format("no line names {}", file));
    for (auto entry = found.first; entry != found.second; ++entry)
      chosen.push_back({entry->second->kind, entry->second->hex, file});
  }
  return chosen;
}

}  // namespace quantmill
