// Many names in one line.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string>
#include <vector>

namespace quantmill {

template <class Words>
std::string joined(const Words& words, std::string_view separator) {
  return fmt::format("{}", fmt::join(words, separator));
}

/// Names of tensors for a warning.
class NameList {
 public:
  void add(std::string name) {
    if (count_++ < kShown) names_.push_back(std::move(name));
  }
  std::size_t size() const noexcept { return count_; }
  std::string text() const {
    return joined(names_, ", ") +
           (count_ > kShown ? fmt::format(" and {} more", count_ - kShown) : "");
  }

 private:
  static constexpr std::size_t kShown = 3;
  std::vector<std::string> names_;
  std::size_t count_ = 0;
};

}  // namespace quantmill
