// Choosing entries of an imatrix by their names.
#pragma once

#include <cstddef>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>

namespace quantmill {

/// Passes the names that contain one of `keep`, if there are any, and none of `drop`, in a time
/// that does not grow with their number. Both lists must outlive it.
class NameFilters {
 public:
  NameFilters(std::span<const std::string> keep, std::span<const std::string> drop)
      : keep_(keep), drop_(drop) {}

  bool pass(std::string_view name) const {
    return (keep_.texts.empty() || keep_.has_one_in(name)) && !drop_.has_one_in(name);
  }

 private:
  struct Parts {
    explicit Parts(std::span<const std::string> parts) : texts(parts.begin(), parts.end()) {
      for (const std::string& part : parts) lengths.insert(part.size());
    }

    bool has_one_in(std::string_view name) const {
      for (const std::size_t length : lengths) {
        for (std::size_t at = 0; at + length <= name.size(); ++at) {
          if (texts.contains(name.substr(at, length))) return true;
        }
      }
      return false;
    }

    std::unordered_set<std::string_view> texts;
    std::set<std::size_t> lengths;
  };

  Parts keep_;
  Parts drop_;
};

}  // namespace quantmill
