// What info, verify, hash and diff have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "invocation.h"
#include "quantmill/tools/source/open_model.h"
#include "view/json.h"

namespace quantmill::cli {

/// The command's positional arguments: one path or more.
class FileWords {
 public:
  CLI::Option* add_to(CLI::App& app);
  /// Once they are parsed.
  std::vector<std::string> paths(const Invocation& invocation) const;

 private:
  std::vector<std::string> first_;
};

/// Where there are several models, a warning starts with `place`, which is this one's.
struct Inspected {
  OpenedModel opened;
  std::string file;
  std::string place;
};

OpenedModel open_and_warn(const Invocation& invocation, const std::string& path);

void warn_of_faults(const Invocation& invocation, const OpenedModel& opened);

struct Inspection {
  /// Prints what it finds, or under --json adds that to the model's object.
  std::function<void(const Inspected&, Json&)> inspect;
  /// Adds to the object of a model that has failed with this error.
  std::function<void(const Error&, Json&)> note_failure = {};
  bool shard_only = false;
};

/// Inspects each model once, however many of its shards are named, and goes on after one fails. The
/// result is the model's object for one path, and has a list `models` for several.
void inspect_models(const Invocation& invocation, const std::vector<std::string>& paths,
                    const Inspection& inspection);

}  // namespace quantmill::cli
