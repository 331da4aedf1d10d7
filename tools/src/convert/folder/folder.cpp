#include "convert/folder/folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>
#include <system_error>

#include "quantmill/os/file.h"
#include "quantmill/tensor/mapping.h"
#include "quantmill/tensor/text.h"
#include "quantmill/tools/source/source_reader.h"
#include "quantmill/tools/text/text_file.h"

namespace quantmill {

bool Folder::has(std::string_view name) const {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path_ / name, ignored));
}

std::vector<std::string> Folder::list(std::string_view subfolder) const {
  std::vector<std::string> names;
  std::error_code failure;
  if (!std::filesystem::is_directory(path_ / subfolder, failure)) return names;
  for (std::filesystem::directory_iterator entry(path_ / subfolder, failure), end;
       !failure && entry != end; entry.increment(failure)) {
    names.push_back(entry->path().filename().string());
  }
  if (failure) throw io_error(path_ / subfolder, "list", failure.value());
  std::sort(names.begin(), names.end());
  return names;
}

Bytes Folder::open(std::string_view name) {
  const std::filesystem::path file = path_ / name;
  Bytes mapped = map_file(file);
  if (mapped.size() > kLargestFile) {
    throw error(ErrorCode::kLimit, name,
                fmt::format("this file may have {} MiB at most", kLargestFile >> 20));
  }
  if (as_text(mapped.span()).starts_with("version https://git-lfs.")) {
    throw error(ErrorCode::kWrongFormat, name,
                "this is only a Git LFS pointer; \"git lfs pull\" fetches the file");
  }
  if (std::find(inputs_.begin(), inputs_.end(), file) == inputs_.end()) inputs_.push_back(file);
  return mapped;
}

std::optional<std::string> Folder::bytes(std::string_view name) {
  if (!has(name)) return std::nullopt;
  const Bytes mapped = open(name);
  std::string result(mapped.size(), '\0');
  if (!result.empty()) SourceReader().read(mapped, 0, std::as_writable_bytes(std::span(result)));
  return result;
}

std::optional<std::string> Folder::text(std::string_view name) {
  if (!has(name)) return std::nullopt;
  open(name);
  return read_text_file(path_ / name);
}

Json Folder::json(std::string_view name) {
  return Json::parse(bytes(name).value_or("null"), (path_ / name).string());
}

Error Folder::error(ErrorCode code, std::string_view name, std::string_view message) const {
  return Error(code, message).within((name.empty() ? path_ : path_ / name).string());
}

}  // namespace quantmill
