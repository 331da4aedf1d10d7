// An option that takes a file or what was opened from one.
#pragma once

#include <concepts>
#include <filesystem>
#include <variant>

namespace quantmill {

template <class T>
concept PathLike = std::constructible_from<std::filesystem::path, T>;

template <class Opened>
class PathOr {
 public:
  template <PathLike Path>
  PathOr(const Path& path) : value_(std::filesystem::path(path)) {}
  PathOr(Opened opened) : value_(std::move(opened)) {}

  /// The object, from `Opened::open(path, arguments...)` unless it was given.
  template <class... Arguments>
  Opened open(const Arguments&... arguments) const {
    const auto* path = std::get_if<std::filesystem::path>(&value_);
    return path != nullptr ? Opened::open(*path, arguments...) : std::get<Opened>(value_);
  }

 private:
  std::variant<std::filesystem::path, Opened> value_;
};

}  // namespace quantmill
