#include "quantmill/os/cpu_quota.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>

namespace quantmill {
namespace {

struct ControlGroupMount {
  bool is_unified = false;      ///< Version 2.
  std::filesystem::path group;  ///< The one that is mounted.
  std::filesystem::path folder;
};

bool lists_cpu_controller(const std::string& list) {
  return ("," + list + ",").find(",cpu,") != std::string::npos;
}

/// mountinfo writes a space, a tab, a newline and a backslash as "\040" and so on.
std::string without_octal_escapes(std::string_view text) {
  std::string result;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\' && i + 3 < text.size()) {
      result +=
          static_cast<char>((text[i + 1] & 7) << 6 | (text[i + 2] & 7) << 3 | (text[i + 3] & 7));
      i += 3;
    } else {
      result += text[i];
    }
  }
  return result;
}

/// A line is "ID PARENT DEVICE GROUP FOLDER OPTIONS [TAG...] - TYPE SOURCE CONTROLLERS".
std::optional<ControlGroupMount> cpu_mount_of(const std::string& line) {
  std::istringstream words(line);
  std::string skipped;
  std::string group;
  std::string folder;
  words >> skipped >> skipped >> skipped >> group >> folder;
  while (words >> skipped && skipped != "-") {
  }
  std::string type;
  words >> type;
  const std::string controllers = line.substr(line.rfind(' ') + 1);
  if (type != "cgroup2" && (type != "cgroup" || !lists_cpu_controller(controllers))) return {};
  return {{type == "cgroup2", without_octal_escapes(group), without_octal_escapes(folder)}};
}

/// A line is "ID:CONTROLLERS:GROUP", and version 2 names no controller.
std::filesystem::path own_control_group(const std::filesystem::path& root, bool is_unified) {
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, controllers, group; std::getline(lines, id, ':') &&
                                           std::getline(lines, controllers, ':') &&
                                           std::getline(lines, group);) {
    if (is_unified ? controllers.empty() : lists_cpu_controller(controllers)) return group;
  }
  return {};
}

/// INT_MAX for no quota, which the files spell "max" or "-1".
int quota_of_group(const std::filesystem::path& folder, bool is_unified) {
  std::int64_t time = 0;
  std::int64_t period = 0;
  if (is_unified) {
    std::ifstream(folder / "cpu.max") >> time >> period;
  } else {
    std::ifstream(folder / "cpu.cfs_quota_us") >> time;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (time <= 0 || period <= 0) return INT_MAX;
  return static_cast<int>(std::min<std::int64_t>((time - 1) / period + 1, INT_MAX));
}

}  // namespace

std::optional<int> cpu_quota(const std::filesystem::path& root) {
  int least = INT_MAX;
  std::ifstream lines(root / "proc/self/mountinfo");
  for (std::string line; std::getline(lines, line);) {
    const std::optional<ControlGroupMount> mount = cpu_mount_of(line);
    if (!mount) continue;
    // A container sees only the groups from its own down. A mount of some other branch is not ours.
    const auto below = own_control_group(root, mount->is_unified).lexically_relative(mount->group);
    if (below.empty() || *below.begin() == "..") continue;
    std::filesystem::path folder = root / mount->folder.relative_path();
    least = std::min(least, quota_of_group(folder, mount->is_unified));
    for (const std::filesystem::path& name : below) {
      least = std::min(least, quota_of_group(folder /= name, mount->is_unified));
    }
  }
  return least == INT_MAX ? std::nullopt : std::optional(least);
}

}  // namespace quantmill
