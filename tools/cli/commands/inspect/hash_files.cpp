#include "commands/inspect/hash_files.h"

#include <iostream>

#include "console/console.h"
#include "quantmill/os/streams.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/inspect/file_sums.h"
#include "quantmill/tools/text/text_file.h"
#include "view/json.h"
#include "view/progress_bar.h"

namespace quantmill::cli {
namespace {

std::vector<HashedFile> hash_with_bar(const std::vector<FileSum>& files, int threads) {
  return with_bar(
      "hash", [&](const ReadProgress& progress) { return hash_files(files, threads, progress); });
}

Json file_sum_json(const FileSum& file, const HashedFile& hashed) {
  Json json = {{"file", file.name},
               {"algorithm", hash_name(file.kind)},
               {"hash", hashed.error ? Json() : Json(hashed.hex)}};
  if (hashed.error) json["error"] = error_json(*hashed.error);
  return json;
}

std::vector<FileSum> wanted_sums(const Invocation& invocation, const std::string& path,
                                 const std::vector<std::string>& files,
                                 std::optional<HashKind> kind) {
  const bool is_piped = path == "-";
  const std::string name = is_piped ? "standard input" : path;
  const std::string bytes = is_piped ? read_small_stream(std::cin, name) : read_small_file(path);
  try {
    SumList list = parse_sum_list(bytes);
    if (list.other_lines > 0)
      invocation.warn(fmt::format("{}: lines that are no checksums: {}", name, list.other_lines));
    std::erase_if(list.sums, [&](const FileSum& sum) { return kind && sum.kind != *kind; });
    if (list.sums.empty())
      throw Error(ErrorCode::kNotFound, "it has no checksum of that algorithm");
    return files.empty() ? locate_files(std::move(list.sums), is_piped ? "" : path)
                         : select_files(list.sums, files);
  } catch (const Error& error) {
    throw error.within(name);
  }
}

}  // namespace

void print_file_sums(const Invocation& invocation, const std::vector<std::string>& files,
                     HashKind kind, int threads) {
  std::vector<FileSum> sums;
  sums.reserve(files.size());
  for (const std::string& file : files) sums.push_back({kind, {}, file});
  const std::vector<HashedFile> hashed = hash_with_bar(sums, threads);
  Json list = Json::array();
  for (std::size_t i = 0; i < sums.size(); ++i) {
    list.push_back(file_sum_json(sums[i], hashed[i]));
    if (const std::optional<Error>& error = hashed[i].error) {
      invocation.fail(*error);
    } else if (!console_mode().json) {
      const std::string line = FileSum{kind, hashed[i].hex, files[i]}.line();
      fmt::print("{}\n", is_terminal(Stream::kOutput) ? printable(line) : line);
    }
  }
  print_json({{"files", std::move(list)}});
}

void check_file_sums(const Invocation& invocation, const std::string& list,
                     const std::vector<std::string>& files, std::optional<HashKind> kind,
                     int threads) {
  const std::vector<FileSum> sums = wanted_sums(invocation, list, files, kind);
  const std::vector<HashedFile> hashed = hash_with_bar(sums, threads);
  Json checked = Json::array();
  bool all_match = true;
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const std::optional<Error>& error = hashed[i].error;
    const bool matches = !error && hashed[i].hex == sums[i].hex;
    all_match &= matches;
    checked.push_back(file_sum_json(sums[i], hashed[i]));
    checked.back().update({{"expected", sums[i].hex}, {"ok", matches}});
    if (!matches) {
      invocation.fail(error.value_or(
          Error(ErrorCode::kMalformed, "its checksum is not the list's").within(sums[i].name)));
    }
    if (console_mode().json || (matches && console_mode().quiet)) continue;
    fmt::print("{}: {}{}\n", printable(sums[i].name), matches ? "OK" : "FAILED",
               error ? " open or read" : "");
  }
  print_json({{"ok", all_match}, {"files", std::move(checked)}});
}

}  // namespace quantmill::cli
